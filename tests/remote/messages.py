"""The protocol's messages, compiled from proto/ when first used, and the calls that carry them."""

import functools
import hashlib
import tempfile
from pathlib import Path

import pytest

from support.machine import TESTS

REAPI = "build.bazel.remote.execution.v2"
METADATA_HEADER = f"{REAPI}.requestmetadata-bin"
CAS = f"{REAPI}.ContentAddressableStorage"

# Each method's service and response. Its request is named after it.
METHODS = {
    "GetCapabilities": (f"{REAPI}.Capabilities", "ServerCapabilities"),
    "GetActionResult": (f"{REAPI}.ActionCache", "ActionResult"),
    "UpdateActionResult": (f"{REAPI}.ActionCache", "ActionResult"),
    "FindMissingBlobs": (CAS, "FindMissingBlobsResponse"),
    "BatchUpdateBlobs": (CAS, "BatchUpdateBlobsResponse"),
    "BatchReadBlobs": (CAS, "BatchReadBlobsResponse"),
    "Read": ("google.bytestream.ByteStream", "ReadResponse"),
    "Write": ("google.bytestream.ByteStream", "WriteResponse"),
    "Execute": (f"{REAPI}.Execution", "Operation"),
    "WaitExecution": (f"{REAPI}.Execution", "Operation"),
    # The answer is empty, as any message with no field set is.
    "CancelOperation": ("google.longrunning.Operations", "Status"),
}
SHA256, ZSTD = 1, 1
QUEUED, EXECUTING = 2, 3


@functools.cache
def _classes() -> dict[str, type]:
    protoc = pytest.importorskip("grpc_tools.protoc")
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "set")
        options = [f"-I{TESTS.parent}", "--include_imports", f"--descriptor_set_out={compiled}"]
        assert protoc.main(["protoc", *options, *map(str, TESTS.parent.glob("proto/*.proto"))]) == 0
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    if hasattr(message_factory, "GetMessageClass"):
        class_of = message_factory.GetMessageClass
    else:
        class_of = message_factory.MessageFactory(pool).GetPrototype
    return {
        name: class_of(descriptor)
        for file in files
        for name, descriptor in pool.FindFileByName(file.name).message_types_by_name.items()
    }


def new(kind: str, /, **fields):
    return _classes()[kind](**fields)


def parse(kind: str, data: bytes):
    return _classes()[kind].FromString(data)


def digest_of(data: bytes):
    return new("Digest", hash=hashlib.sha256(data).hexdigest(), size_bytes=len(data))


def packed(kind: str, **fields):
    value = new(kind, **fields).SerializeToString()
    return new("Any", type_url=f"type.googleapis.com/{REAPI}.{kind}", value=value)


def digest_in(resource: str):
    """The digest that a ByteStream resource name ends with."""
    *_, text, size = resource.split("/")
    return new("Digest", hash=text, size_bytes=int(size))
