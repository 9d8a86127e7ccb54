"""The handler's own key-value store, which all its jobs share. A write stands even if the job then fails."""

from ._host import count, current, text


def get(key: str) -> bytes | None:
    return current().host.kv_get(text("key", key))


def set(key: str, value: bytes | str) -> None:
    """Text is stored as UTF-8."""
    current().host.kv_set(text("key", key), value.encode() if isinstance(value, str) else bytes(memoryview(value)))


def delete(key: str) -> None:
    current().host.kv_delete(text("key", key))


def exists(key: str) -> bool:
    return current().host.kv_exists(text("key", key))


def keys() -> list[str]:
    return current().host.kv_keys()


def increment(key: str, by: int = 1) -> int:
    """Adds atomically to a number that starts at 0 and is stored as decimal text. Returns the sum."""
    return current().host.kv_increment(text("key", key), count("by", by))
