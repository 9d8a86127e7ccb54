"""Run with `python3 -m unittest`."""

import unittest

import handler  # noqa: F401 (importing it registers its functions)
from jobcell.testing import Worker


class HandlerTest(unittest.TestCase):
    def test_greets_by_name(self) -> None:
        reply = Worker().run("{{name}}", {"name": "Ada"})
        self.assertEqual(reply, {"greeting": "Hello, Ada!"})
