"""HTTP and HTTPS through the worker, which pools connections and verifies certificates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

from ._host import current
from ._jobs import Duration, to_json


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes
    timeout: Duration | None


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    """Names are in lower case, and the values of a repeated one are joined by commas."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body, read as UTF-8."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.body)

    def raise_for_status(self) -> "Response":
        """Raises `StatusError` unless the status is 2xx."""
        if not self.ok:
            raise StatusError(self)
        return self


class RequestError(OSError):
    """No whole response came: the host is not granted, the connection failed, or time ran out."""


class StatusError(Exception):
    def __init__(self, response: Response) -> None:
        super().__init__(f"the server answered {response.status}: {response.text[:200]}")
        self.response = response


def request(
    method: str,
    url: str,
    *,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    data: bytes | str | Mapping[str, object] | None = None,
    timeout: Duration | None = None,
) -> Response:
    """Sends a request, and reads the whole response. Redirects are not followed.

    `params` join the URL's query. The body is `json` or `data`, where a mapping is sent as a form.
    `timeout` limits each wait: to connect, for the response, and for more of its body.
    """
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("the URL must begin with http:// or https:// and a host")
    if parts.username is not None:
        raise ValueError("the URL has a user name; send an Authorization header instead")
    if params:
        url = parts._replace(query="&".join(filter(None, [parts.query, urlencode(params, doseq=True)]))).geturl()
    body, fields = _encode(json, data)
    fields |= {name.lower(): value for name, value in (headers or {}).items()}
    return current().host.send(Request(method.upper(), url, fields, body, timeout))


def _encode(json: object, data: bytes | str | Mapping[str, object] | None) -> tuple[bytes, dict[str, str]]:
    if json is not None and data is not None:
        raise TypeError("give `json` or `data`, not both")
    if json is not None:
        return to_json(json).encode(), {"content-type": "application/json"}
    if isinstance(data, Mapping):
        return urlencode(data, doseq=True).encode(), {"content-type": "application/x-www-form-urlencoded"}
    return data.encode() if isinstance(data, str) else bytes(memoryview(data or b"")), {}


get = partial(request, "GET")
post = partial(request, "POST")
put = partial(request, "PUT")
patch = partial(request, "PATCH")
delete = partial(request, "DELETE")
