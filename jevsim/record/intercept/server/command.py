"""Running a command whose clients call the server."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.record.backends.backend import Backend
from jevsim.record.intercept.hosts import AllowedHosts
from jevsim.record.intercept.placeholders import real_keys, wanted_hosted_keys, wanted_providers
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.credentials import PLACEHOLDER_KEY


def server_variables(url: str, backend: Backend) -> dict[str, str]:
    """Return the environment variables that send each SDK to the server at `url`."""
    variables: dict[str, str] = {}
    wanted = list(wanted_providers(backend)) if backend.offline else []
    for provider in PROVIDERS.values():
        variables |= provider.server_variables(url, offline=provider in wanted)
    return variables


def environment_for(
    url: str, environ: Mapping[str, str], backend: Backend, *allowed: AllowedHosts
) -> dict[str, str]:
    """Return the environment of a command whose clients are to call the server at `url`.

    Offline, the command gets no real key, so a client that ignores `url` can spend nothing. A
    cloud's credentials stay, since the command may need them for its other services, and so
    does the key of a service that is `allowed`.
    """
    changed = server_variables(url, backend)
    if backend.offline:
        wanted = [provider.placeholders() for provider in wanted_providers(backend)]
        for placeholders in (*wanted, wanted_hosted_keys(backend)):
            changed |= {name: placeholders[name] for name in placeholders if not environ.get(name)}
        changed |= dict.fromkeys(real_keys(environ, *allowed), PLACEHOLDER_KEY)
    if any(name.lower() in ("http_proxy", "all_proxy") for name in environ):
        exempt = environ.get("no_proxy") or environ.get("NO_PROXY")
        if exempt != "*":
            hosts = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
            changed |= {"no_proxy": hosts, "NO_PROXY": hosts}
    return {**environ, **changed}


def run_command(command: Sequence[str], environ: Mapping[str, str]) -> int:
    """Run a command, passing signals on to it, and return its exit code as a shell would."""
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if process is None:
            early.append(number)
        # A terminal has already sent its Ctrl-C to the command.
        elif number != signal.SIGINT or not os.isatty(0):
            process.send_signal(number)

    # Before the command starts, so that no signal ends us and leaves it running.
    earlier = {number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        process = _start(command, environ)
        for pending in early:
            process.send_signal(pending)
        code = process.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return code if code >= 0 else 128 - code


def _start(command: Sequence[str], environ: Mapping[str, str]) -> subprocess.Popen[bytes]:
    # Windows itself looks only for an .exe, and npm is npm.cmd. `which` tries all of PATHEXT.
    program = shutil.which(command[0], path=environ.get("PATH")) or command[0]
    try:
        return subprocess.Popen([program, *command[1:]], env=environ)
    except OSError as error:
        raise InputError(
            f"can't run {clip(command[0])!r}: {error.strerror}. Name a program and its arguments; "
            "for a line of shell, use: sh -c 'LINE'"
        ) from None
