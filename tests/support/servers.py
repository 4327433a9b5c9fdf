"""The two real REAPI servers, each on a free loopback port.

    with Server("buildbox", root / "server") as server:
        box.env |= server.settings()
        ...
        box.ccshim("agent", "stop")

buildbox starts in a moment, and Bazel's worker in a few seconds. Only the latter speaks TLS.
"""

import contextlib
import functools
import os
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pytest

from support.machine import TESTS, tool, with_mounts

KINDS = ("buildbox", "bazel")
SCRIPT = TESTS.parent / "tools/reapi-server"
START_SECONDS = 120
START_ATTEMPTS = 3


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@functools.cache
def _prepare(kind: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [SCRIPT, kind], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def require_server(kind: str) -> None:
    done = _prepare(kind)
    if done.returncode:
        pytest.skip(f"needs `tools/reapi-server {kind}`: {done.stderr[-300:]}")


@dataclass(frozen=True)
class Certificates:
    """A private CA, with a certificate for a server on loopback and one for a client."""

    folder: Path

    @classmethod
    def create(cls, folder: Path) -> Self:
        folder.mkdir(parents=True)
        issued = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        loopback = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        request = [tool("openssl"), *"req -x509 -newkey rsa:2048 -nodes -days 2".split()]
        for name, options in (("ca", []), ("server", issued + loopback), ("client", issued)):
            files = ["-subj", f"/CN=test {name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
            subprocess.run(request + files + options, cwd=folder, capture_output=True, check=True)
        return cls(folder)

    def path(self, name: str) -> str:
        """One of ca.pem, server.pem, server.key, client.pem and client.key."""
        return str(self.folder / name)

    def settings(self, client: bool = True) -> dict[str, str]:
        settings = {"CCSHIM_TLS_CERTIFICATE": self.path("ca.pem")}
        if client:
            settings["CCSHIM_TLS_CLIENT_CERTIFICATE"] = self.path("client.pem")
            settings["CCSHIM_TLS_CLIENT_KEY"] = self.path("client.key")
        return settings


class Server:
    """A server with its state under `folder`. It can be stopped, and started on the same port.

    With `tls` it speaks TLS, and with `client_certificates` it demands one as well. `mounts` is a
    shell script that sets up a mount namespace for the server and its workers, and `via` a command
    that starts it there.
    """

    def __init__(
        self,
        kind: str,
        folder: Path,
        *,
        tls: Certificates | None = None,
        client_certificates: bool = False,
        mounts: str = "",
        via: tuple[str, ...] = (),
        flags: tuple[str, ...] = (),
    ) -> None:
        assert kind == "bazel" or not tls, "buildbox has no TLS"
        require_server(kind)
        self.kind = kind
        self.folder = folder
        self.port = 0
        self._tls = tls
        self._client_certificates = client_certificates
        self._prefix = [*(with_mounts(mounts) if mounts else []), *via]
        self._flags = list(flags)
        self._process: subprocess.Popen[bytes] | None = None
        if tls:
            self._flags.append(f"--tls_certificate={tls.path('server.pem')}")
            self._flags.append(f"--tls_private_key={tls.path('server.key')}")
            if client_certificates:
                self._flags.append(f"--tls_ca_certificate={tls.path('ca.pem')}")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def address(self) -> str:
        return f"grpcs://localhost:{self.port}" if self._tls else f"grpc://127.0.0.1:{self.port}"

    def settings(self) -> dict[str, str]:
        """The variables that send ccshim here, with a deadline that suits busy cores."""
        tls = self._tls.settings(self._client_certificates) if self._tls else {}
        return {"CCSHIM_REMOTE": self.address, "CCSHIM_REMOTE_TIMEOUT": "30s", **tls}

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def start(self) -> None:
        """Return once it listens. Another process may take a free port first, hence the retries."""
        self.folder.mkdir(parents=True, exist_ok=True)
        earlier_port = self.port
        for _ in range(START_ATTEMPTS):
            self.port = earlier_port or free_port()
            if self._listens():
                return
            self.stop()
        pytest.fail(f"{self.kind} did not start:\n{self.log()[-2000:]}")

    def _listens(self) -> bool:
        argv = [SCRIPT, self.kind, str(self.port), self.folder / "state", *self._flags]
        with open(self.folder / "log", "ab") as log:
            self._process = subprocess.Popen(
                [*self._prefix, *argv],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True
            time.sleep(0.02)
        return False

    def stop(self) -> None:
        """Kill it and its workers without warning. What it has stored stays."""
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None
