"""What the remote sections share: real servers, a relay in front of them, and recc."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from .contenders import Bench, Ccshim, Contender
from .process import BenchError, attempt, run

SCRIPT = Path(__file__).parents[1] / "reapi-server"
START_SECONDS = 60


def buildbox_program(name: str) -> Path:
    return Path(run([SCRIPT, "buildbox"], SCRIPT.parent).strip(), "bin", name)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def serving(command: list[str | Path], folder: Path, port: int) -> Iterator[None]:
    with open(folder / "log", "wb") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not listens(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"the server did not start:\n{(folder / 'log').read_text()}")
            time.sleep(0.02)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def buildbox(bench: Bench, *flags: str) -> Iterator[int]:
    """An empty buildbox-casd on loopback; gives its port."""
    buildbox_program("buildbox-casd")
    folder, port = bench.folder(), free_port()
    with serving([SCRIPT, "buildbox", str(port), folder / "state", *flags], folder, port):
        yield port


@contextlib.contextmanager
def nginx(bench: Bench) -> Iterator[int]:
    """An empty nginx on loopback that takes PUT; gives its port."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        raise BenchError("nginx is not installed")
    folder, port = bench.folder(), free_port()
    kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
    temporary = " ".join(f"{kind}_temp_path temporary;" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}\n"
        f"http {{ {temporary} access_log off; log_not_found off; sendfile on;\n"
        f"  server {{ listen 127.0.0.1:{port}; root data; client_max_body_size 0;\n"
        "    dav_methods PUT; create_full_put_path on; } }\n"
    )
    with serving([program, "-p", folder, "-c", "nginx.conf"], folder, port):
        yield port


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Relay:
    """Passes TCP on to a loopback port, adds to each round trip, and counts what clients send."""

    def __init__(self, target: int, round_trip_ms: float = 0) -> None:
        self._target = target
        self._one_way_seconds = round_trip_ms / 2000
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = int(self._listener.getsockname()[1])
        self.bytes_sent = 0
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Relay":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._connect, sock=self._listener)
        await self._closing.wait()
        server.close()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            answers, server = await asyncio.open_connection("127.0.0.1", self._target)
            with contextlib.closing(server):
                await asyncio.gather(
                    self._pump(reader, server, counted=True),
                    self._pump(answers, writer, counted=False),
                )

    async def _pump(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, counted: bool
    ) -> None:
        """Each piece is delayed by itself, so that pieces in flight together stay together."""
        while data := await reader.read(1 << 18):
            self.bytes_sent += len(data) if counted else 0
            if self._one_way_seconds:
                self._loop.call_later(self._one_way_seconds, writer.write, data)
            else:
                writer.write(data)
        await asyncio.sleep(self._one_way_seconds)
        writer.close()


class Recc(Contender):
    """buildbox's compiler wrapper, with default settings. It keeps nothing locally."""

    name = "recc"

    def __init__(self, port: int) -> None:
        super().__init__([str(buildbox_program("recc"))])
        self.env = {"RECC_SERVER": f"http://127.0.0.1:{port}"}

    def metrics(self, command: list[str], folder: Path) -> str:
        """Runs a command, and returns the counters that recc publishes for it."""
        file = folder.with_suffix(".metrics")
        file.unlink(missing_ok=True)
        settings = {"RECC_ENABLE_METRICS": "1", "RECC_METRICS_FILE": str(file)}
        run([*self.launcher, *command], folder, self.env | settings)
        return file.read_text()


@contextlib.contextmanager
def machine(bench: Bench, port: int, **settings: str) -> Iterator[Ccshim]:
    """ccshim with an empty cache and a remote. Its agent is stopped afterwards."""
    ccshim = bench.ccshim()
    ccshim.env["CCSHIM_REMOTE"] = f"grpc://127.0.0.1:{port}"
    ccshim.env |= {f"CCSHIM_{name.upper()}": value for name, value in settings.items()}
    try:
        yield ccshim
    finally:
        attempt([*ccshim.launcher, "agent", "stop"], ccshim.home, ccshim.env)


def agent_status(ccshim: Ccshim) -> dict[str, Any]:
    asked = attempt([*ccshim.launcher, "agent", "status", "--json"], ccshim.home, ccshim.env)
    return dict(json.loads(asked.stdout))


def relayed_round_trip_ms(round_trip_ms: float) -> float:
    """What a relay really takes, since its timers fire late."""
    times = []
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Relay(listener.getsockname()[1], round_trip_ms) as relay,
        socket.create_connection(("127.0.0.1", relay.port)) as client,
        listener.accept()[0] as server,
    ):
        for _ in range(25):
            started = time.perf_counter()
            client.sendall(b"x")
            server.sendall(server.recv(1))
            client.recv(1)
            times.append(1000 * (time.perf_counter() - started))
    return median(times)
