"""Stands in for `ssl`, which needs OpenSSL. Many clients import it even to connect without TLS.

Importing it works. Asking it for TLS fails, so nothing meant to be encrypted goes out in the clear.
"""

from typing import NoReturn

OPENSSL_VERSION = "none"


class SSLError(OSError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


CertificateError = SSLCertVerificationError


def _refuse(*_args: object, **_kwargs: object) -> NoReturn:
    raise SSLError("a handler's sockets have no TLS; use jobcell.http for HTTPS, or a tunnel beside the worker")


class SSLContext:
    __init__ = _refuse


class SSLObject:
    __init__ = _refuse


class SSLSocket:
    __init__ = _refuse


create_default_context = _create_default_https_context = _create_stdlib_context = _refuse
