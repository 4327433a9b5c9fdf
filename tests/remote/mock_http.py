"""An HTTP server that only misbehaves, and notes what it is sent."""

import contextlib
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from support.stores import NO_WAY_OUT, OWNER, PATIENT


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "MockHttp"

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append(f"{self.requestline}\n{self.headers}")
        self.server.behave(self)

    do_PUT = do_GET  # noqa: N815

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def answer(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.send_response(status)
        for name, value in {"content_length": str(len(body)), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)


class MockHttp(ThreadingHTTPServer):
    """`scheme` says whether ccshim is to take it for an HTTP cache or for S3."""

    request_queue_size = 128

    def __init__(self, behave: Callable[[Request], None], scheme: str = "http") -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.behave = behave
        self.scheme = scheme
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.seen: list[str] = []
        self.over = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.over.set()
        self.shutdown()
        self.server_close()

    def settings(self) -> dict[str, str]:
        if self.scheme == "http":
            return {"CCSHIM_REMOTE": f"{self.address}/bucket", **PATIENT}
        place = {"CCSHIM_REMOTE": "s3://bucket", "AWS_ENDPOINT_URL": self.address}
        return {**place, **OWNER.variables(), **PATIENT, **NO_WAY_OUT}
