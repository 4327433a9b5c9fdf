"""Ways for a server to misbehave, and features that neither real one has, as layers of a proxy."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import replace

import pytest

from remote.messages import QUEUED, ZSTD, digest_in, new, packed, parse
from remote.proxy import Proxy, Refusal

UPLOADS = ("BatchUpdateBlobs", "Write", "UpdateActionResult")
Edit = Callable[[bytes], bytes]


def refuse(proxy: Proxy, code: str, *methods: str, times: int | None = None) -> None:
    """Answer with a status: always, or only the first few times."""
    numbers = itertools.count()

    @proxy.on(*methods)
    def _(call, forward):
        if times is None or next(numbers) < times:
            raise Refusal(code)
        return forward(call)


def hold(proxy: Proxy, *methods: str) -> threading.Event:
    """Answer nothing until the event is set."""
    released = threading.Event()

    @proxy.on(*methods)
    def _(call, forward):
        while not released.wait(0.02):
            if call.over.is_set():
                raise Refusal("CANCELLED")
        return forward(call)

    return released


def delay(proxy: Proxy, seconds: float, *methods: str) -> None:
    @proxy.on(*methods)
    def _(call, forward):
        call.over.wait(seconds)
        return forward(call)


def edit_responses(proxy: Proxy, method: str, edit: Callable[..., None]) -> None:
    @proxy.on(method)
    def _(call, forward):
        for response in forward(call):
            edit(response)
            yield response


def never_inline(proxy: Proxy) -> None:
    def strip(result):
        for file in result.output_files:
            file.contents = b""

    edit_responses(proxy, "GetActionResult", strip)


def streams_only(proxy: Proxy) -> None:
    """Make every download a ByteStream Read, as Bazel's worker does."""
    never_inline(proxy)
    refuse(proxy, "UNIMPLEMENTED", "BatchReadBlobs")


def edit_downloads(proxy: Proxy, edit: Edit) -> None:
    """Alter blobs on their way to the client, and leave their digests as they were."""

    def edit_batch(batch):
        for item in batch.responses:
            item.data = edit(item.data)

    def edit_inlined(result):
        for file in result.output_files:
            file.contents = file.contents and edit(file.contents)

    edit_responses(proxy, "BatchReadBlobs", edit_batch)
    edit_responses(proxy, "GetActionResult", edit_inlined)

    @proxy.on("Read")
    def _(call, forward):
        yield new("ReadResponse", data=edit(b"".join(part.data for part in forward(call))))


def forge(proxy: Proxy, name: str, edit: Edit) -> list[bytes]:
    """Swap a file of each action result for a true blob of other content, as a hostile writer
    could. Returns the forgeries, as they are made."""
    forgeries = []

    def swap(result):
        for file in result.output_files:
            if file.path == name:
                genuine = proxy.blob(file.digest)
                if (forged := edit(genuine)) != genuine:
                    forgeries.append(forged)
                    file.digest.CopyFrom(proxy.store(forged))
                    file.contents = b""

    edit_responses(proxy, "GetActionResult", swap)
    return forgeries


def require_header(proxy: Proxy, name: str, accepted: set[str]) -> None:
    """The test may change `accepted` as it goes. The refusal repeats what it was given."""

    @proxy.on()
    def _(call, forward):
        if not accepted.intersection(call.header(name)):
            raise Refusal("UNAUTHENTICATED", f"bad credentials: {' '.join(call.header(name))}")
        return forward(call)


def advertise(proxy: Proxy, **capabilities) -> None:
    def edit(response):
        for name in capabilities:
            response.cache_capabilities.ClearField(name)
        response.cache_capabilities.MergeFrom(new("CacheCapabilities", **capabilities))

    edit_responses(proxy, "GetCapabilities", edit)


def offer_zstd(proxy: Proxy, batches: bool = True) -> list[str]:
    """Advertise zstd and translate it. Returns the methods that used it, as they do."""
    zstandard = pytest.importorskip("zstandard")
    used = []
    in_batches = [ZSTD] if batches else []
    advertise(proxy, supported_compressors=[ZSTD], supported_batch_update_compressors=in_batches)

    def unpack(data: bytes) -> bytes:
        return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()

    def plain(name: str) -> str:
        return name.replace("compressed-blobs/zstd/", "blobs/")

    @proxy.on("Write")
    def _(call, forward):
        name = call.request.resource_name
        if name == plain(name):
            return forward(call)
        used.append(call.method)
        offsets = itertools.accumulate((len(part.data) for part in call.requests), initial=0)
        if [part.write_offset for part in call.requests] != list(offsets)[:-1]:
            raise Refusal("INVALID_ARGUMENT", "offsets must count compressed bytes")
        data = unpack(b"".join(part.data for part in call.requests))
        if proxy.store(data) != digest_in(name):
            raise Refusal("INVALID_ARGUMENT", "the digest must be that of the plain data")
        return [new("WriteResponse", committed_size=-1)]

    @proxy.on("Read")
    def _(call, forward):
        name = call.request.resource_name
        if name == plain(name):
            return forward(call)
        used.append(call.method)
        parts = forward(replace(call, requests=[new("ReadRequest", resource_name=plain(name))]))
        data = zstandard.compress(b"".join(part.data for part in parts))
        step = 50_001
        return [new("ReadResponse", data=data[at : at + step]) for at in range(0, len(data), step)]

    @proxy.on("BatchUpdateBlobs")
    def _(call, forward):
        for item in call.request.requests:
            if item.compressor == ZSTD:
                if not batches:
                    raise Refusal("INVALID_ARGUMENT", "zstd was not offered for batches")
                used.append(call.method)
                item.data, item.compressor = unpack(item.data), 0
        return forward(call)

    @proxy.on("BatchReadBlobs")
    def _(call, forward):
        accepted = ZSTD in call.request.acceptable_compressors
        call.request.ClearField("acceptable_compressors")
        for response in forward(call):
            for item in response.responses:
                if accepted and not item.status.code:
                    used.append(call.method)
                    item.data, item.compressor = zstandard.compress(item.data), ZSTD
            yield response

    return used


def stall_operations(proxy: Proxy, stage: int = QUEUED) -> None:
    """Accept every action and leave it at one stage for ever."""
    numbers = itertools.count()

    @proxy.on("Execute", "WaitExecution")
    def _(call, forward):
        name = f"stalled/{next(numbers)}" if call.method == "Execute" else call.request.name
        yield new("Operation", name=name, metadata=packed("ExecuteOperationMetadata", stage=stage))
        call.over.wait()

    proxy.on("CancelOperation")(lambda call, forward: [new("Status")])


def edit_executions(proxy: Proxy, edit: Callable[..., None]) -> None:
    """Alter the ExecuteResponse of each finished operation."""

    def edit_operation(operation):
        if operation.done:
            response = parse("ExecuteResponse", operation.response.value)
            edit(response)
            operation.response.value = response.SerializeToString()

    edit_responses(proxy, "Execute", edit_operation)
    edit_responses(proxy, "WaitExecution", edit_operation)
