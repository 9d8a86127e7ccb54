"""`pip install`, for the engine's Python rather than this one, and with no way to build or fetch by URL."""

import mimetypes
import sys
from typing import Any

from pip._internal.cli.main import main
from pip._internal.exceptions import InstallationError
from pip._internal.metadata import select_backend
from pip._internal.models import target_python
from pip._internal.network import session
from pip._internal.req import req_install
from pip._internal.utils.compatibility_tags import get_supported
from pip._vendor.packaging import markers

MINOR_VERSION = 14
# Packages are chosen as for Linux, where the fewest are left out.
ENVIRONMENT: Any = {
    "implementation_name": "cpython",
    "implementation_version": f"3.{MINOR_VERSION}.0",
    "os_name": "posix",
    "platform_machine": "x86_64",
    "platform_python_implementation": "CPython",
    "platform_release": "",
    "platform_system": "Linux",
    "platform_version": "",
    "python_full_version": f"3.{MINOR_VERSION}.0",
    "python_version": f"3.{MINOR_VERSION}",
    "sys_platform": "linux",
}
PLATFORMS = [f"manylinux_2_{minor}_x86_64" for minor in range(40, 4, -1)] + ["manylinux2014_x86_64", "linux_x86_64"]

make_requirement = req_install.InstallRequirement.__init__


def refuse_urls(self: Any, req: Any, *args: Any, **kwargs: Any) -> None:
    if req is not None and req.url:
        raise InstallationError(f"a package needs {req.name} from a URL, not from the registry; use another version")
    make_requirement(self, req, *args, **kwargs)


def refuse_programs(event: str, _args: object) -> None:
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        raise PermissionError("installing a package may start no program")


def any_cpython(*_args: Any, **_kwargs: Any) -> Any:
    """Native code is dropped, so a wheel for an older Python serves as well."""
    versions = range(MINOR_VERSION, 7, -1)
    return [tag for minor in versions for tag in get_supported(f"3{minor}", PLATFORMS, "cp", [f"cp3{minor}"])]


req_install.InstallRequirement.__init__ = refuse_urls  # type: ignore[method-assign]
target_python.get_supported = any_cpython  # type: ignore[attr-defined]
markers.default_environment = lambda: dict(ENVIRONMENT)  # type: ignore[assignment, return-value]
# These would read files about the machine, which are out of reach.
mimetypes.knownfiles = []
session.user_agent = lambda: "pip"  # type: ignore[assignment]
# Once it has begun to install, pip refuses its own late import of this.
select_backend()
sys.addaudithook(refuse_programs)
quietly = ["--quiet", "--disable-pip-version-check", "--no-input", "--root-user-action=ignore", "--no-warn-conflicts"]
wheels = ["--only-binary=:all:", f"--python-version=3.{MINOR_VERSION}", "--no-compile", "--no-cache-dir"]
sys.exit(main(["install", *quietly, *wheels, *sys.argv[1:]]))
