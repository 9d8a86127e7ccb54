"""Write jobcell handlers in Python: mark a function with `@jobcell.handler("its.class")`."""

from . import http, kv
from ._context import checkpoint, current_job, progress, push, push_batch, save_checkpoint, setting
from ._failures import Discard, HostError, Retry, Snooze
from ._jobs import FollowUp, Job
from ._router import handler

__all__ = [
    "Discard",
    "FollowUp",
    "HostError",
    "Job",
    "Retry",
    "Snooze",
    "checkpoint",
    "current_job",
    "handler",
    "http",
    "kv",
    "progress",
    "push",
    "push_batch",
    "save_checkpoint",
    "setting",
]
