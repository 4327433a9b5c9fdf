"""What holds for every store that only keeps bytes under names: HTTP, S3 and a folder."""

import hashlib
import random
from collections.abc import Callable
from pathlib import Path

import pytest
import zstandard

from remote.messages import new
from remote.mock_http import MockHttp, Request
from remote.team import COMMAND, IMPATIENT, Machine, Remote, Team
from support.stores import Nginx, SharedFolder

LARGE = "gcc -c large.c"


def write_large(*machines: Machine) -> None:
    """Even compressed, its object is too large to travel inside its entry."""
    for machine in machines:
        machine.write("noise", random.Random(0).randbytes(300_000) + bytes(2_000_000))
        machine.write("large.c", '__asm__(".incbin \\"noise\\"");\n')


def stored(store: Nginx | SharedFolder, kind: str) -> list[Path]:
    return sorted([*store.data.glob(f"{kind}/*"), *store.data.glob(f"??/{kind}-*")])


def read_entry(path: Path):
    return new("ActionResult").FromString(path.read_bytes())


def test_a_second_machine_hits(team: Team, store: Remote) -> None:
    one, two = team.machine(store), team.machine(store, remote_upload="off")
    write_large(one, two)
    for command in (COMMAND, LARGE):
        one.share(command)
        two.expect("remote hit", command)
    two.define("v.h", 2)
    two.expect("miss")
    assert two.stats()["remote_errors"] == 0
    assert one.agent()["bytes_uploaded"] < 400_000


def test_it_is_checked_and_cannot_execute(team: Team, store: Remote) -> None:
    one = team.machine(store, remote_exec="on")
    one.expect("miss")
    assert "only a cache" in one.log()[-1]["remote_error"]
    assert one.flush().exit == 0
    said = one.doctor().stdout
    assert "stored and read back" in said
    assert said.count("PROBLEM") == 1
    assert "cannot execute" in said


def test_compression_is_the_writers_choice(team: Team) -> None:
    store = team.nginx()
    one, two = team.machine(store, remote_cache_compression="off"), team.machine(store)
    write_large(one, two)
    one.share(LARGE)
    assert max(path.stat().st_size for path in stored(store, "cas")) > 2_300_000
    two.expect("remote hit", LARGE)


def test_entries_are_action_results_whose_blobs_exist(team: Team) -> None:
    store = team.nginx()
    one = team.machine(store)
    write_large(one)
    one.share()
    one.share(LARGE)
    files = [file for path in stored(store, "ac") for file in read_entry(path).output_files]
    assert len(files) == 6
    for file in files:
        content = (store.data / "cas" / file.digest.hash).read_bytes()
        assert hashlib.sha256(content).hexdigest() == file.digest.hash
        assert len(content) == file.digest.size_bytes
        assert file.contents in (b"", content)


def replace_object(store: Nginx | SharedFolder, change: Callable[[bytes], bytes]) -> None:
    """As someone would who may write: the digest is that of the new content."""
    for path in stored(store, "ac"):
        entry = read_entry(path)
        for file in entry.output_files:
            if file.path == "2.zst":
                file.contents = change(file.contents)
                file.digest.hash = hashlib.sha256(file.contents).hexdigest()
                file.digest.size_bytes = len(file.contents)
        path.write_bytes(entry.SerializeToString())


def rewrite(store: Nginx | SharedFolder, kind: str, change: Callable[[bytes], bytes]) -> None:
    for path in stored(store, kind):
        path.write_bytes(change(path.read_bytes()))


def stating(size: int) -> bytes:
    """A frame that says it has this size, and holds 100,000 bytes."""
    unsized = zstandard.ZstdCompressor(write_content_size=False).compress(bytes(100_000))
    return unsized[:4] + b"\xc0" + unsized[5:6] + size.to_bytes(8, "little") + unsized[6:]


DAMAGE = {
    "blob-changed": lambda store: rewrite(store, "cas", lambda data: data[::-1]),
    "blob-longer": lambda store: rewrite(store, "cas", lambda data: data + b"x"),
    "blob-gone": lambda store: [path.unlink() for path in stored(store, "cas")],
    "entry-garbage": lambda store: rewrite(store, "ac", lambda _: b"<html>"),
    "entry-huge": lambda store: rewrite(store, "ac", lambda _: bytes(1 << 20)),
    "frame-cut": lambda store: replace_object(store, lambda _: stating(100_000)[:-3]),
    "frame-overstated": lambda store: replace_object(store, lambda _: stating(100_001)),
    "frame-short": lambda store: replace_object(store, lambda _: 2 * stating(100_000)),
    "frame-understated": lambda store: replace_object(store, lambda _: stating(10)),
    "frame-enormous": lambda store: replace_object(store, lambda _: stating(1 << 50)),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("place", ["nginx", pytest.param("folder", marks=pytest.mark.repeated)])
def test_damage_is_a_miss_and_is_repaired(team: Team, place: str, damage: str) -> None:
    store = team.nginx() if place == "nginx" else team.shared_folder()
    one, two, three = (team.machine(store) for _ in range(3))
    write_large(one, two, three)
    one.share(LARGE)
    DAMAGE[damage](store)
    two.expect("miss", LARGE)
    assert "refused" in two.log()[-1]["remote_error"]
    assert two.flush().exit == 0
    three.expect("remote hit", LARGE)


def test_a_remote_hit_is_kept_for_the_next_build(team: Team) -> None:
    store = team.nginx()
    one, two = team.machine(store), team.machine(store)
    write_large(one, two)
    one.share(LARGE)
    two.expect("remote hit", LARGE)
    two.expect("hit", LARGE)


OTHER_FILES = {
    "like-the-object": ["2"],
    "like-its-frames": ["2.zst.zst"],
    "too-many-to-pass-twice": [f"{number}.zst" for number in range(3, 35)],
}


@pytest.mark.parametrize("others", OTHER_FILES)
def test_other_files_in_an_entry_do_not_reach_the_local_cache(team: Team, others: str) -> None:
    store = team.nginx()
    one, two = team.machine(store), team.machine(store)
    one.share()
    entries = {path: read_entry(path) for path in stored(store, "ac")}
    ((path, frame),) = (
        (path, file.contents)
        for path, entry in entries.items()
        for file in entry.output_files
        if file.path == "2.zst"
    )
    for name in OTHER_FILES[others]:
        content = bytes(len(zstandard.decompress(frame)))
        for _ in range(name.count(".zst")):
            content = zstandard.compress(content)
        digest = {"hash": hashlib.sha256(content).hexdigest(), "size_bytes": len(content)}
        entries[path].output_files.add(path=name, contents=content, digest=digest)
    entries[path].output_files.reverse()
    path.write_bytes(entries[path].SerializeToString())
    two.expect("remote hit")
    two.expect("hit")


def hang(request: Request) -> None:
    request.server.over.wait()


def stream(piece: bytes, pause: float, status: int = 200) -> Callable[[Request], None]:
    def behave(request: Request) -> None:
        request.answer(status, content_length=str(1 << 40))
        while not request.server.over.wait(pause):
            request.wfile.write(piece)

    return behave


def hang_up(request: Request) -> None:
    request.answer(200, b"short", content_length="1000")
    request.close_connection = True


OUTAGES = {
    "hangs": (hang, "did not answer"),
    "drips": (stream(b"x", 0.05), "did not answer"),
    "drips-faster": (stream(bytes(6000), 0.1), "did not answer"),
    "hangs-up": (hang_up, "partial"),
    "unavailable": (lambda request: request.answer(503), "HTTP 503"),
    "endless-error": (stream(bytes(1 << 16), 0, 401), "HTTP 401"),
}


@pytest.mark.parametrize("fault", OUTAGES)
@pytest.mark.parametrize("scheme", ["http", pytest.param("s3", marks=pytest.mark.repeated)])
def test_after_an_outage_calls_skip_the_server(team: Team, scheme: str, fault: str) -> None:
    behave, cause = OUTAGES[fault]
    server = team.enter_context(MockHttp(behave, scheme))
    patience = IMPATIENT if cause == "did not answer" else {}
    one = team.machine(server, remote_upload="off", remote_retries="1", **patience)
    one.expect("miss", timeout=20)
    assert cause in one.log()[-1]["remote_error"]
    for command in one.sources(3):
        one.compile(command)
    assert one.stats()["remote_errors"] == 4
    assert cause in one.agent()["outage"]


@pytest.mark.parametrize("scheme", ["http", pytest.param("s3", marks=pytest.mark.repeated)])
@pytest.mark.parametrize("body", ["page", "endless"])
def test_a_server_that_answers_everything(team: Team, scheme: str, body: str) -> None:
    def page(request: Request) -> None:
        request.answer(200, b"<html>Please sign in</html>")

    behave = page if body == "page" else stream(bytes(1 << 16), 0)
    server = team.enter_context(MockHttp(behave, scheme))
    one = team.machine(server, remote_upload="off")
    one.expect("miss")
    assert len(server.seen) == 3
    assert "no cache" in one.problem()


def relay(store: Nginx, send_blob: Callable[[Request], None]) -> MockHttp:
    """A server with the store's entries, and with blobs of its own."""

    def behave(request: Request) -> None:
        path = store.data / request.path.removeprefix("/bucket/")
        if "/cas/" in request.path:
            send_blob(request)
        else:
            request.answer(*((200, path.read_bytes()) if path.exists() else (404,)))

    return MockHttp(behave)


def test_a_blob_that_is_said_to_be_huge_must_come_fast(team: Team) -> None:
    store = team.nginx()
    one = team.machine(store)
    server = team.enter_context(relay(store, stream(bytes(50_000), 0.05)))
    two = team.machine(server, remote_upload="off", remote_timeout="2s")
    write_large(one, two)
    one.share(LARGE)
    for path in stored(store, "ac"):
        entry = read_entry(path)
        for file in entry.output_files:
            file.digest.size_bytes = len(file.contents) or 300 << 20
        path.write_bytes(entry.SerializeToString())
    two.expect("miss", LARGE, timeout=60)
    assert "did not answer" in two.log()[-1]["remote_error"]


def test_a_server_that_is_slow_to_send_a_false_blob_is_skipped(team: Team) -> None:
    def late(request: Request) -> None:
        request.server.behave = late
        request.server.over.wait(1.1)
        request.answer(200, b"false")

    store = team.nginx()
    one = team.machine(store)
    server = team.enter_context(relay(store, late))
    two = team.machine(server, remote_upload="off", remote_timeout="3s")
    write_large(one, two)
    one.share(LARGE)
    two.compile(LARGE)
    assert two.outcomes() == ["miss"]
    assert two.agent()["outage"]


def test_a_server_that_keeps_nothing(team: Team) -> None:
    def forget(request: Request) -> None:
        request.answer(200 if request.command == "PUT" else 404)

    one = team.machine(team.enter_context(MockHttp(forget)))
    one.expect("miss")
    assert "did not keep" in one.flush().stderr
