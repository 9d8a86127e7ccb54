import unittest
from datetime import timedelta
from typing import Any

import jobcell
from jobcell import FollowUp
from jobcell.http import Request, RequestError, Response, StatusError
from jobcell.testing import Worker


@jobcell.handler("App\\Jobs\\Echo")
def echo(text: str = "none", times: float | None = None, options: dict[str, int] | None = None) -> list[object]:
    return [text, times, options]


@jobcell.handler("route.*")
def short_prefix(**_params: int) -> str:
    return "short"


@jobcell.handler("route.long.*")
def long_prefix() -> str:
    return jobcell.current_job().job_class


@jobcell.handler("nan")
def nan() -> float:
    return float("nan")


@jobcell.handler("steps")
def steps() -> int:
    step = jobcell.checkpoint(0) + 1
    jobcell.save_checkpoint(step)
    jobcell.progress(step, 2)
    jobcell.push("next", [step], delay=5)
    jobcell.push_batch([FollowUp("part")], then=FollowUp("whole"))
    if step < 2:
        raise jobcell.Retry("once more")
    return jobcell.kv.increment(jobcell.setting("counter"))


@jobcell.handler("fetch")
def fetch(**options: Any) -> Any:
    return jobcell.http.post("https://example.com/a?b=c", **options).raise_for_status().json()


class ParamsTest(unittest.TestCase):
    def test_every_spelling_of_no_params_suits_a_function_with_defaults(self) -> None:
        empties: list[object] = [None, [], {}]
        for params in empties:
            self.assertEqual(Worker().run("\\App\\Jobs\\Echo", params), ["none", None, None])

    def test_an_object_goes_by_name_and_an_array_by_position(self) -> None:
        self.assertEqual(Worker().run("App\\Jobs\\Echo", {"times": 2, "options": []}), ["none", 2, {}])
        self.assertEqual(Worker().run("App\\Jobs\\Echo", ["a", 0.5]), ["a", 0.5, None])

    def test_params_that_do_not_fit_discard(self) -> None:
        for params, reason in [
            ({"txet": "a"}, "unexpected keyword argument 'txet'"),
            ({"times": True}, "`times` is a boolean, but must be a number or null"),
            ([None], "`text` is null, but must be a string"),
        ]:
            with self.assertRaisesRegex(jobcell.Discard, reason):
                Worker().run("App\\Jobs\\Echo", params)

    def test_a_result_that_is_not_json_discards(self) -> None:
        with self.assertRaisesRegex(jobcell.Discard, "invalid result"):
            Worker().run("nan")


class RoutingTest(unittest.TestCase):
    def test_the_longest_prefix_wins(self) -> None:
        self.assertEqual(Worker().run("route.long.a"), "route.long.a")
        self.assertEqual(Worker().run("route.a", {"any": "thing"}), "short")

    def test_an_unknown_class_discards(self) -> None:
        with self.assertRaisesRegex(jobcell.Discard, "unknown class `other`"):
            Worker().run("other")

    def test_a_class_has_one_handler(self) -> None:
        with self.assertRaisesRegex(ValueError, "two handlers"):
            jobcell.handler("nan")(echo)


class ContextTest(unittest.TestCase):
    def test_a_failed_attempt_keeps_its_checkpoint_and_pushes_nothing(self) -> None:
        worker = Worker(settings={"counter": "runs"})
        with self.assertRaises(jobcell.Retry):
            worker.run("steps")
        self.assertEqual((worker.checkpoint, worker.pushed), (1, []))
        self.assertEqual(worker.run("steps", attempt=2), 1)
        self.assertEqual(worker.pushed, [FollowUp("next", [2], delay=5), FollowUp("part"), FollowUp("whole")])
        self.assertEqual((worker.progress[-1], worker.kv), ((2, 2, ""), {"runs": b"1"}))

    def test_a_missing_setting_is_named(self) -> None:
        with self.assertRaisesRegex(LookupError, "`counter`"):
            Worker(checkpoint=1).run("steps")

    def test_a_call_outside_a_job_says_so(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "no job is running"):
            jobcell.setting("counter")

    def test_a_delay_is_rounded_up_and_never_negative(self) -> None:
        delays = [jobcell.Snooze(delay).delay_ms for delay in (0.0001, -1, timedelta(minutes=1))]
        self.assertEqual(delays, [1, 0, 60_000])


class HttpTest(unittest.TestCase):
    def test_a_request_has_its_query_and_body(self) -> None:
        def mirror(request: Request) -> Response:
            self.assertEqual(request.url, "https://example.com/a?b=c&d=e+f")
            self.assertEqual(request.headers, {"content-type": "application/json", "x-id": "1"})
            return Response(200, request.body)

        options = {"params": {"d": "e f"}, "headers": {"X-Id": "1"}, "json": [1]}
        self.assertEqual(Worker(http=mirror).run("fetch", options), [1])

    def test_failures_raise(self) -> None:
        with self.assertRaisesRegex(StatusError, "503: busy"):
            Worker(http=lambda _: Response(503, b"busy")).run("fetch")
        with self.assertRaises(RequestError):
            Worker().run("fetch")
