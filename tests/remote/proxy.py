"""A gRPC proxy in front of a real server, which records calls and lets a test alter them.

A layer takes a call and the next layer, and gives the responses. The latest is asked first:

    @proxy.on("GetActionResult")
    def refuse(call, forward):
        raise Refusal("UNAVAILABLE")
"""

import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pytest

from remote.messages import METADATA_HEADER, METHODS, digest_of, new, parse
from support.servers import Certificates, Server

# With these handlers gRPC stalls and complains whenever a test starts a process.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

THREADS = 256
CHUNK_BYTES = 1 << 20


class Refusal(Exception):
    """Ends a call with a status, named as gRPC names it."""

    def __init__(self, code: str, details: str = "injected") -> None:
        super().__init__(code, details)
        self.code = code
        self.details = details


@dataclass
class Call:
    method: str
    requests: list[Any]
    headers: list[tuple[str, Any]]
    peer: str = ""
    started: float = field(default_factory=time.monotonic)
    # Set once it has been answered, or the client has given up.
    over: threading.Event = field(default_factory=threading.Event)

    @property
    def request(self) -> Any:
        return self.requests[0]

    def header(self, name: str) -> list[Any]:
        return [value for key, value in self.headers if key == name]


Forward = Callable[[Call], Iterable[Any]]
Layer = Callable[[Call, Forward], Iterable[Any]]


class Proxy:
    """Listens on a free loopback port, with TLS and client certificates if given `tls`, or else on
    the socket `unix`."""

    def __init__(
        self, server: Server, *, tls: Certificates | None = None, unix: Path | None = None
    ) -> None:
        self._grpc = grpc = pytest.importorskip("grpc")
        new("Digest")
        self.calls: list[Call] = []
        self._layers: list[tuple[tuple[str, ...], Layer]] = []
        self._bugs: list[Exception] = []
        self._tls = tls
        self._threads = ThreadPoolExecutor(THREADS)
        self._server = grpc.server(self._threads, options=[("grpc.so_reuseport", 0)])
        for method, (service, _) in METHODS.items():
            self._register(service, method)
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        self._channel = grpc.insecure_channel(f"127.0.0.1:{server.port}", options)
        if unix:
            self.address = f"unix:{unix}"
            self._server.add_insecure_port(self.address)
        elif tls:
            names = ("server.key", "server.pem", "ca.pem")
            key, chain, authority = (Path(tls.path(name)).read_bytes() for name in names)
            credentials = grpc.ssl_server_credentials([(key, chain)], authority, True)
            port = self._server.add_secure_port("127.0.0.1:0", credentials)
            self.address = f"grpcs://localhost:{port}"
        else:
            self.address = f"grpc://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(None)
        for call in self.calls:
            call.over.set()
        self._channel.close()
        self._threads.shutdown()
        if self._bugs:
            raise self._bugs[0]

    def settings(self) -> dict[str, str]:
        tls = self._tls.settings() if self._tls else {}
        return {"CCSHIM_REMOTE": self.address, "CCSHIM_REMOTE_TIMEOUT": "30s", **tls}

    def on(self, *methods: str) -> Callable[[Layer], Layer]:
        """Add a layer for some methods, or for all."""

        def add(layer: Layer) -> Layer:
            self._layers.append((methods, layer))
            return layer

        return add

    def heal(self) -> None:
        self._layers = []

    def seen(self, *methods: str) -> list[Call]:
        return [call for call in self.calls if call.method in methods]

    def uploads(self) -> list[str]:
        """The hash of each blob that a client has sent, as often as it was sent."""
        batches = [call.request.requests for call in self.seen("BatchUpdateBlobs")]
        streams = [call.request.resource_name for call in self.seen("Write")]
        hashes = [item.digest.hash for batch in batches for item in batch]
        return hashes + [name.split("/")[-2] for name in streams]

    # Talking to the server behind, past the layers

    def blob(self, digest: Any) -> bytes:
        request = new("ReadRequest", resource_name=f"blobs/{digest.hash}/{digest.size_bytes}")
        return b"".join(part.data for part in self._ask("Read", [request]))

    def store(self, data: bytes) -> Any:
        digest = digest_of(data)
        name = f"uploads/{uuid.uuid4()}/blobs/{digest.hash}/{digest.size_bytes}"
        parts = [
            new("WriteRequest", resource_name=name, write_offset=at, data=data[at:][:CHUNK_BYTES])
            for at in range(0, len(data), CHUNK_BYTES)
        ]
        if parts:
            parts[-1].finish_write = True
            self._ask("Write", parts)
        return digest

    def _ask(self, method: str, requests: list[Any]) -> list[Any]:
        metadata = new("RequestMetadata", action_id="proxy").SerializeToString()
        return list(self._upstream(Call(method, requests, [(METADATA_HEADER, metadata)])))

    def _upstream(self, call: Call) -> Iterator[Any]:
        service, response = METHODS[call.method]
        stream = self._channel.stream_stream(f"/{service}/{call.method}")(
            iter([request.SerializeToString() for request in call.requests]),
            metadata=[(METADATA_HEADER, value) for value in call.header(METADATA_HEADER)],
        )
        try:
            for data in stream:
                yield parse(response, data)
        except self._grpc.RpcError as error:
            raise Refusal(error.code().name, error.details() or "") from None
        finally:
            stream.cancel()

    # Serving

    def _register(self, service: str, method: str) -> None:
        """On the wire every call is a stream in both directions."""
        handler = self._grpc.stream_stream_rpc_method_handler(
            lambda requests, context: self._serve(method, requests, context)
        )
        generic = self._grpc.method_handlers_generic_handler(service, {method: handler})
        self._server.add_generic_rpc_handlers([generic])

    def _through(self, layers: list[Layer], call: Call) -> Iterable[Any]:
        if not layers:
            return self._upstream(call)
        return layers[-1](call, lambda passed: self._through(layers[:-1], passed))

    def _serve(self, method: str, stream: Iterator[bytes], context: Any) -> Iterator[bytes]:
        try:
            requests = [parse(f"{method}Request", data) for data in stream]
        except self._grpc.RpcError:
            return
        if not requests:
            return
        call = Call(method, requests, list(context.invocation_metadata()), context.peer())
        if not context.add_callback(call.over.set):
            call.over.set()
        self.calls.append(call)
        layers = [layer for methods, layer in self._layers if not methods or method in methods]
        try:
            for response in self._through(layers, call):
                yield response if isinstance(response, bytes) else response.SerializeToString()
        except Refusal as refusal:
            context.set_code(self._grpc.StatusCode[refusal.code])
            context.set_details(refusal.details)
        except Exception as bug:
            if not call.over.is_set():
                self._bugs.append(bug)
            raise
