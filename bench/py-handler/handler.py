"""The benchmark's job: read one field of the params."""

import jobcell


@jobcell.handler("tiny")
def tiny(n: int) -> None:
    if n < 0:
        raise ValueError("n is negative")
