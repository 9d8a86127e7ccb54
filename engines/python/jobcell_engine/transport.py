"""One exchange over wasi:http. Each resource is dropped before its parent, or the component would trap."""

import re
from urllib.parse import quote, urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams, types

from jobcell._jobs import Duration, to_millis
from jobcell.http import Request, RequestError, Response

_READ_BYTES = 64 << 10
# What has a meaning in a URL, and `%` so that nothing is escaped twice.
_URL_MARKS = "%/?:@!$&'()*+,;=[]"


def send(request: Request) -> Response:
    try:
        outgoing = _outgoing(request)
        body = outgoing.body()
        with outgoing_handler.handle(outgoing, _options(request.timeout)) as future:
            _write(body, request.body)
            with future.subscribe() as answered:
                answered.block()
            match future.get():
                case Ok(Ok(response)):
                    with response:
                        return Response(response.status(), _read(response), _headers(response))
                case Ok(Err(code)):
                    raise Err(code)
                case _:
                    raise AssertionError("a future that is ready has a value")
    except Err as error:
        # The rest of the URL may hold a token.
        raise RequestError(f"cannot {request.method} {urlsplit(request.url).netloc}: {_words(error.value)}") from None


def _outgoing(request: Request) -> types.OutgoingRequest:
    url, headers = urlsplit(request.url), request.headers
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers = headers | {"content-length": str(len(request.body))}
    fields = types.Fields.from_list([(name, value.encode()) for name, value in headers.items()])
    outgoing = types.OutgoingRequest(fields)
    outgoing.set_method(types.Method_Other(request.method))
    outgoing.set_scheme(types.Scheme_Https() if url.scheme == "https" else types.Scheme_Http())
    outgoing.set_authority(url.netloc)
    outgoing.set_path_with_query(quote((url.path or "/") + (url.query and f"?{url.query}"), _URL_MARKS))
    return outgoing


def _options(timeout: Duration | None) -> types.RequestOptions | None:
    if timeout is None:
        return None
    options, nanos = types.RequestOptions(), min(to_millis(timeout) * 1_000_000, 2**64 - 1)
    options.set_connect_timeout(nanos)
    options.set_first_byte_timeout(nanos)
    options.set_between_bytes_timeout(nanos)
    return options


def _write(body: types.OutgoingBody, data: bytes) -> None:
    try:
        with body.write() as stream, stream.subscribe() as writable:
            sent = 0
            while sent < len(data):
                writable.block()
                chunk = data[sent : sent + stream.check_write()]
                stream.write(chunk)
                sent += len(chunk)
        types.OutgoingBody.finish(body, None)
    except Err:
        # The request has failed, or been answered early. The response says which.
        pass


def _read(response: types.IncomingResponse) -> bytes:
    chunks = []
    with response.consume() as body, body.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(_READ_BYTES))
        except Err as error:
            if isinstance(error.value, streams.StreamError_LastOperationFailed):
                with error.value.value as cause:
                    raise Err(types.http_error_code(cause) or cause.to_debug_string()) from None
    return b"".join(chunks)


def _headers(response: types.IncomingResponse) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    with response.headers() as fields:
        for name, value in fields.entries():
            values.setdefault(name.lower(), []).append(value.decode("latin-1"))
    return {name: ", ".join(parts) for name, parts in values.items()}


def _words(reason: object) -> str:
    """`ErrorCode_ConnectionRefused()` is "connection refused"."""
    if reason is None or isinstance(reason, str):
        return reason or "the method or URL is not valid"
    name = type(reason).__name__.removeprefix("ErrorCode_")
    words, detail = " ".join(re.findall("[A-Z][a-z]*", name)).lower(), getattr(reason, "value", None)
    return f"{words} ({detail})" if isinstance(detail, str) else words
