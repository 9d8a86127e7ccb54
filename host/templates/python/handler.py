import jobcell


# A class that you add here goes in handler.toml too.
@jobcell.handler("{{name}}")
def greet(name: str) -> dict[str, str]:
    """The job's params are the arguments. An exception retries the job; a discard gives up on it at once."""
    if not name:
        raise jobcell.Discard("there is nobody to greet")
    return {"greeting": f"Hello, {name}!"}
