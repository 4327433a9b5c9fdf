"""A server that loses blobs or lies, and entries that a hostile writer has forged."""

import random
import re

import pytest

from remote import faults
from remote.messages import ZSTD, digest_of, new
from remote.proxy import Proxy
from remote.team import COMMAND, Machine, Team
from support.machine import is_sanitized
from support.servers import Server

# The trace names the second output, and its path is long enough to swap for any other.
STEM = "objects/" + "n" * 90
TWO_OUTPUTS = f"gcc -fstack-usage -c a.c -o {STEM}.o"
OBJECT = "2"
MOST_AGENT_BYTES = 150_000_000


def assert_agent_stayed_small(machine: Machine) -> None:
    assert is_sanitized() or machine.agent_peak_bytes() < MOST_AGENT_BYTES


def test_an_evicted_blob_is_a_miss_and_is_put_back(team: Team, server: Server) -> None:
    one = team.machine(server)
    one.share()
    one.compile(COMMAND)
    (stored,) = server.folder.rglob(f"*{digest_of(one.read('a.o')).hash[2:]}*")
    stored.unlink()
    two = team.machine(server)
    two.expect("miss")
    assert two.flush().exit == 0
    team.machine(server).expect("remote hit")


@pytest.mark.parametrize("transport", ["batch", "stream"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-1] + b"\xff", lambda data: data[:-1], lambda data: data + b"\0"],
    ids=["changed", "truncated", "lengthened"],
)
def test_a_damaged_object_is_not_used(team: Team, proxy: Proxy, transport: str, damage) -> None:
    team.machine(proxy).share()
    if transport == "stream":
        faults.streams_only(proxy)
    faults.edit_downloads(proxy, lambda data: damage(data) if data[:4] == b"\x7fELF" else data)
    two = team.machine(proxy)
    two.expect("miss")
    assert two.stats()["remote_errors"] == 1
    two.expect("hit")


def test_inlined_content_is_checked(team: Team, proxy: Proxy) -> None:
    team.machine(proxy).share()

    def inline(result):
        for file in result.output_files:
            if file.path == OBJECT:
                file.contents = bytes(file.digest.size_bytes)

    faults.edit_responses(proxy, "GetActionResult", inline)
    team.machine(proxy).same_as_bare(COMMAND)


def test_the_entry_of_other_inputs_is_not_used(team: Team, proxy: Proxy) -> None:
    """The server answers with a true entry, but that of another header or another command."""
    one = team.machine(proxy)
    one.share()
    results = [call.request.action_result for call in proxy.seen("UpdateActionResult")]
    (entry,) = [r for r in results if "trace" in [file.path for file in r.output_files]]
    (slot,) = [result for result in results if result is not entry]
    keys = [call.request.action_digest for call in proxy.seen("GetActionResult")]
    served = []

    @proxy.on("GetActionResult")
    def _(call, forward):
        served.append(slot if call.request.action_digest in keys else entry)
        return served[-1:]

    two = team.machine(proxy, remote_upload="off")
    two.define("v.h", 2)
    two.expect("miss")
    assert entry in served


@pytest.mark.parametrize("method", ["GetCapabilities", "GetActionResult", "BatchReadBlobs"])
@pytest.mark.parametrize("answers", [[b"\xff" * 100], [b""], []], ids=["noise", "empty", "none"])
def test_an_answer_that_makes_no_sense(team: Team, proxy: Proxy, method: str, answers) -> None:
    team.machine(proxy).share()
    faults.never_inline(proxy)
    proxy.on(method)(lambda call, forward: answers)
    two = team.machine(proxy, remote_retries="0")
    pid = two.start_agent()
    two.same_as_bare(COMMAND)
    assert two.agent()["pid"] == pid


@pytest.mark.parametrize(
    "fields",
    [{"size_bytes": -1}, {"size_bytes": 1 << 60}, {"hash": "../../x"}, {"hash": "f" * 64}],
    ids=["negative", "vast", "path", "unknown"],
)
def test_a_digest_that_is_false(team: Team, proxy: Proxy, fields) -> None:
    team.machine(proxy).share()
    two = team.machine(proxy, remote_upload="off", cache="read-only")
    pid = two.start_agent()
    for name in ("selector", "trace", OBJECT):

        def falsify(result, name=name):
            for file in result.output_files:
                if file.path == name:
                    file.digest.MergeFrom(new("Digest", **fields))
                    file.contents = b""

        proxy.heal()
        faults.edit_responses(proxy, "GetActionResult", falsify)
        two.expect("miss")
    assert two.agent()["pid"] == pid


def test_a_download_without_end(team: Team, proxy: Proxy) -> None:
    team.machine(proxy).share()
    faults.streams_only(proxy)
    sent = []

    @proxy.on("Read")
    def _(call, forward):
        while not call.over.is_set():
            sent.append(1 << 20)
            yield new("ReadResponse", data=bytes(sent[-1]))

    two = team.machine(proxy, remote_retries="0")
    two.expect("miss", timeout=20)
    assert 0 < sum(sent) < MOST_AGENT_BYTES
    assert_agent_stayed_small(two)


@pytest.mark.parametrize("transport", ["batch", "stream"])
def test_a_zstd_bomb(team: Team, proxy: Proxy, transport: str) -> None:
    team.machine(proxy).share()
    used = faults.offer_zstd(proxy)
    (faults.streams_only if transport == "stream" else faults.never_inline)(proxy)
    bomb = pytest.importorskip("zstandard").compress(bytes(1 << 24)) * 256

    def arm(batch):
        for item in batch.responses:
            item.data, item.compressor = bomb, ZSTD

    faults.edit_responses(proxy, "BatchReadBlobs", arm)
    faults.edit_responses(proxy, "Read", lambda part: setattr(part, "data", bomb))
    two = team.machine(proxy, remote_upload="off")
    two.expect("miss", timeout=20)
    assert used
    assert_agent_stayed_small(two)


@pytest.mark.parametrize("name", ["selector", "trace", OBJECT])
def test_a_file_that_claims_gigabytes_is_not_held_in_memory(
    team: Team, proxy: Proxy, name: str
) -> None:
    team.machine(proxy).share()
    claimed = new("Digest", hash="f" * 64, size_bytes=3 << 30)
    sent = []

    def enlarge(result):
        for file in result.output_files:
            if file.path == name:
                file.digest.CopyFrom(claimed)
                file.contents = b""

    faults.edit_responses(proxy, "GetActionResult", enlarge)

    @proxy.on("Read")
    def _(call, forward):
        if claimed.hash not in call.request.resource_name:
            yield from forward(call)
            return
        while sum(sent) < 2 * MOST_AGENT_BYTES and not call.over.is_set():
            sent.append(1 << 20)
            yield new("ReadResponse", data=bytes(sent[-1]))

    two = team.machine(proxy, remote_upload="off")
    two.may_wait = True
    two.expect("miss")
    assert_agent_stayed_small(two)


@pytest.mark.parametrize("name", ["selector", "trace"])
def test_a_malformed_entry_is_a_miss(team: Team, proxy: Proxy, name: str) -> None:
    team.machine(proxy).share()
    vast_number = b"\xff" * 8 + b"\x0f"
    two = team.machine(proxy, remote_upload="off", cache="read-only")
    for edit in (
        lambda data: data[: len(data) // 2],
        lambda data: random.Random(1).randbytes(len(data)),
        lambda data: b"\x7f" + data[1:],
        lambda data: data[:1] + vast_number * 20,
    ):
        proxy.heal()
        forgeries = faults.forge(proxy, name, edit)
        two.expect("miss")
        assert forgeries


def redirect(target: str) -> faults.Edit:
    """Point a trace's .su output at another path, padded with slashes to the same length."""

    def edit(trace: bytes) -> bytes:
        end = trace.index(b".su\0") + len(".su")
        start = next(at for at in range(end - len(STEM), 0, -1) if trace[at - 1] == end + 1 - at)
        folder, _, name = target.rpartition("/")
        path = (folder or ".").ljust(end - start - len(name), "/") + name
        assert len(path) == end - start
        return trace[:start] + path.encode() + trace[end:]

    return edit


@pytest.fixture
def victim(team: Team, proxy: Proxy) -> Machine:
    """A machine on which TWO_OUTPUTS would be a remote hit."""
    machine = team.machine(proxy)
    machine.mkdir("objects")
    for outcome in ("miss", "remote hit"):
        machine.expect(outcome, TWO_OUTPUTS)
        assert machine.flush().exit == 0
        machine.succeed([machine.program, "clear"])
    return machine


def test_an_entry_cannot_write_outside_the_output_folder(victim: Machine, proxy: Proxy) -> None:
    precious = victim.write(victim.home / "precious", "precious")
    victim.symlink("objects/door", victim.home)
    victim.symlink("objects/alias.su", precious)
    victim.env |= {"CCSHIM_CACHE": "read-only", "CCSHIM_REMOTE_UPLOAD": "off"}
    targets = [f"{victim.home}/precious", f"{victim.home}/new", "../home/new", "v.h"]
    targets += ["objects/../../home/precious", "objects/door/precious", "objects/door/new"]
    for target in [*targets, "objects/alias.su"]:
        proxy.heal()
        forgeries = faults.forge(proxy, "trace", redirect(target))
        victim.compile(TWO_OUTPUTS)
        assert forgeries
        assert [path.name for path in victim.home.iterdir()] == ["precious"], target
        assert precious.read_text() == "precious", target
        assert victim.read("v.h") == b"#define V 1\n", target
        assert victim.outcomes()[-1] == "miss", target
        victim.remove(f"{STEM}.o", f"{STEM}.su")


def test_a_refused_entry_is_not_kept_for_later(victim: Machine, proxy: Proxy) -> None:
    forgeries = faults.forge(proxy, "trace", redirect("../home/new"))
    for _ in range(2):
        victim.compile(TWO_OUTPUTS)
        victim.remove(f"{STEM}.o", f"{STEM}.su")
    assert forgeries
    assert victim.outcomes()[-2:] == ["miss", "hit"]
    assert not list(victim.home.iterdir())


def test_a_servers_words_cannot_drive_the_terminal(team: Team, proxy: Proxy) -> None:
    @proxy.on()
    def _(call, forward):
        raise faults.Refusal("PERMISSION_DENIED", "\x1b[2Jgo\naway")

    one = team.machine(proxy)
    one.expect("miss")
    assert not re.search("\x1b", one.why() + one.problem() + one.flush().stderr)
