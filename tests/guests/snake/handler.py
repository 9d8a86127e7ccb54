"""Tries each part of the Python SDK that only a component can."""

import contextlib
import logging
import random
import smtplib
import socket
import uuid
from typing import Any

import jobcell

# As urllib3 does when it is imported.
with contextlib.suppress(OSError):
    socket.socket().bind(("127.0.0.1", 0))


@jobcell.handler("snake.divide")
def divide(by: int = 1) -> float:
    print("dividing by", by)
    logging.warning("about to divide by %d", by)
    return 1 / by


@jobcell.handler("snake.fail")
def fail(how: str) -> None:
    match how:
        case "discard":
            raise jobcell.Discard("never \ud800")
        case "retry" if jobcell.current_job().attempt == 1:
            raise jobcell.Retry("not yet", after=0.01)
        case "snooze":
            raise jobcell.Snooze(90)
        case "memory":
            bytearray(1 << 30)
        case "import":
            import wave

            raise wave.Error("imported late")
        case "tls":
            smtplib.SMTP_SSL()
        case "push":
            jobcell.push("another.class")


@jobcell.handler("snake.random")
def draw() -> list[object]:
    return [random.random(), uuid.uuid4().hex]


@jobcell.handler("snake.post")
def post(url: str, length: int) -> dict[str, Any]:
    response = jobcell.http.post(url, params={"q": "é"}, json="x" * length, timeout=60).raise_for_status()
    return {"length": len(response.json()), "request": response.headers["x-request"]}


@jobcell.handler("snake.connect")
def connect(port: int) -> None:
    socket.create_connection(("127.0.0.1", port)).close()


@jobcell.handler("snake.kv")
def kv() -> list[object]:
    jobcell.kv.set("greeting", jobcell.setting("greeting"))
    jobcell.kv.set("gone", b"\xff")
    jobcell.kv.delete("gone")
    greeting = (jobcell.kv.get("greeting") or b"").decode()
    return [greeting, jobcell.kv.increment("count", 2), jobcell.kv.exists("gone"), sorted(jobcell.kv.keys())]
