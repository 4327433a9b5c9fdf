"""TLS, headers and credential helpers, and keeping secrets where they belong."""

import json
from pathlib import Path

import pytest

from remote import faults
from remote.messages import REAPI
from remote.proxy import Proxy
from remote.team import COMMAND, Machine, Team
from support.processes import wait_until
from support.servers import Certificates

SECRET = "s3cr3t-0f-the-team"
USER_FILE = ".config/ccshim/ccshim.conf"


def give_helper(machine: Machine, token: str, **more: str) -> None:
    """A credential helper that notes each question. Calling this again changes its answer."""
    answer = {"headers": {"Authorization": [f"Bearer {token}"]}, **more}
    machine.write(machine.home / "answer", json.dumps(answer))
    if "CCSHIM_CREDENTIAL_HELPER" not in machine.env:
        note = f'echo "$* $(cat)" >> {machine.home}/questions'
        machine.script(f"{machine.home}/my helper", f"{note}\ncat {machine.home}/answer")
        machine.env["CCSHIM_CREDENTIAL_HELPER"] = f"{machine.home}/my helper"


def questions(machine: Machine) -> list[str]:
    return (machine.home / "questions").read_text().splitlines()


@pytest.mark.slow
def test_tls_with_a_private_ca(team: Team, certificates: Certificates) -> None:
    server = team.server("bazel", tls=certificates)
    team.machine(server).share()
    team.machine(server).expect("remote hit")


@pytest.mark.parametrize("missing", ["TLS_CERTIFICATE", "TLS_CLIENT"])
def test_tls_needs_trust_in_both_directions(
    team: Team, certificates: Certificates, missing: str
) -> None:
    proxy = team.proxy(tls=certificates)
    team.machine(proxy).share()
    proxy.calls.clear()
    stranger = team.machine(proxy, remote_retries="0")
    stranger.env = {name: value for name, value in stranger.env.items() if missing not in name}
    stranger.expect("miss")
    assert "tls_" in stranger.problem()
    assert not proxy.calls


def test_a_certificate_that_cannot_be_read_is_named(team: Team, certificates: Certificates) -> None:
    absent = str(team.root / "absent.pem")
    one = team.machine(team.proxy(tls=certificates), tls_certificate=absent)
    one.expect("miss")
    assert absent in one.problem()


def test_renewed_certificates_are_picked_up(team: Team, certificates: Certificates) -> None:
    one = team.machine(team.proxy(tls=certificates), remote_retries="0")
    wrong, right = (Path(certificates.path(name)).read_bytes() for name in ("client.pem", "ca.pem"))
    one.env["CCSHIM_TLS_CERTIFICATE"] = str(one.write(one.home / "ca.pem", wrong))
    first = one.start_agent()
    one.write(one.home / "ca.pem", right)
    one.share()
    assert one.agent()["pid"] != first


@pytest.mark.parametrize("place", ["file", "variable"])
def test_headers_go_with_every_call(team: Team, proxy: Proxy, place: str) -> None:
    faults.require_header(proxy, "x-api-key", {f"{SECRET}=="})
    headers = [f"X-Api-Key={SECRET}==", "x-team=blue sky"]
    one = team.machine(proxy)
    if place == "file":
        one.write(one.home / USER_FILE, "".join(f"remote_header = {h}\r\n" for h in headers))
    else:
        one.env["CCSHIM_REMOTE_HEADER"] = "\n".join(headers)
    one.share()
    assert {tuple(call.header("x-team")) for call in proxy.calls} == {("blue sky",)}


def test_a_refused_key_is_a_problem_and_is_not_retried(team: Team, proxy: Proxy) -> None:
    faults.require_header(proxy, "x-api-key", {SECRET})
    one = team.machine(proxy, remote_header="x-api-key=wrong", remote_retries="50")
    one.expect("miss")
    assert len(proxy.calls) < 20
    assert one.stats()["remote_errors"] == 1
    assert "remote_header" in one.problem()


def test_a_credential_helper_is_asked_once(team: Team, proxy: Proxy) -> None:
    faults.require_header(proxy, "authorization", {f"Bearer {SECRET}"})
    one = team.machine(proxy)
    give_helper(one, SECRET)
    one.compile_at_once(one.sources(4))
    assert one.flush().exit == 0
    assert one.stats()["remote_uploads"] == 4
    (question,) = questions(one)
    verb, request = question.split(" ", 1)
    assert verb == "get"
    host = proxy.address.partition("://")[2]
    assert json.loads(request) == {"uri": f"https://{host}/{REAPI}.Capabilities"}


@pytest.mark.parametrize(
    ("address", "host"),
    [("grpcs://127.0.0.1:443", "127.0.0.1"), ("127.0.0.1:4430", "127.0.0.1:4430")],
)
def test_a_credential_helper_gets_the_uri_that_bazel_gives(team: Team, address, host) -> None:
    one = team.machine(None, remote=address)
    give_helper(one, SECRET)
    # With no answer from the helper, nothing is sent.
    one.write(one.home / "answer", "")
    one.expect("miss")
    assert questions(one)[0] == f'get {{"uri": "https://{host}/{REAPI}.Capabilities"}}'


def test_a_token_that_the_server_has_expired_is_renewed(team: Team, proxy: Proxy) -> None:
    accepted = {"Bearer first"}
    faults.require_header(proxy, "authorization", accepted)
    one = team.machine(proxy)
    give_helper(one, "first")
    one.share()
    accepted ^= {"Bearer first", "Bearer second"}
    give_helper(one, "second")
    one.define("v.h", 2)
    one.share()


def test_a_token_past_its_stated_expiry_is_renewed(team: Team, proxy: Proxy) -> None:
    one = team.machine(proxy)
    give_helper(one, "first", expires="2001-01-01T00:00:00Z")
    one.share()
    give_helper(one, "second", expires="2999-01-01T00:00:00Z")
    values = iter(range(2, 1000))

    def renewed() -> bool:
        one.define("v.h", next(values))
        one.compile(COMMAND)
        return proxy.calls[-1].header("authorization") == ["Bearer second"]

    wait_until(renewed, "the new token is used")


def test_a_token_that_stays_expired_leaves_the_build_local(team: Team, proxy: Proxy) -> None:
    accepted = {f"Bearer {SECRET}"}
    faults.require_header(proxy, "authorization", accepted)
    one = team.machine(proxy)
    give_helper(one, SECRET)
    one.share()
    accepted.clear()
    one.define("v.h", 2)
    one.expect("miss")
    assert one.stats()["remote_errors"] == 1
    assert "credential" in one.problem()


@pytest.mark.parametrize(
    "body",
    [
        f"echo {SECRET}; echo {SECRET} >&2; exit 1",
        f"echo '{{\"headers\": {SECRET}'",
        f'echo \'{{"headers": {{"bad name": ["{SECRET}\\\\n"]}}}}\'',
        pytest.param("exec sleep 100", marks=pytest.mark.long),
        pytest.param("exec yes", marks=pytest.mark.slow),
    ],
    ids=["fails", "bad-json", "bad-header", "hangs", "endless"],
)
def test_a_broken_helper_leaves_the_build_local(team: Team, proxy: Proxy, body: str) -> None:
    faults.require_header(proxy, "authorization", {"Bearer right"})
    one = team.machine(proxy, remote_timeout="1s")
    one.may_wait = "sleep" in body
    one.script("helper", body)
    one.env["CCSHIM_CREDENTIAL_HELPER"] = str(one.work / "helper")
    one.expect("miss", timeout=30)
    problem = one.problem()
    assert "helper" in problem
    assert SECRET not in problem + json.dumps(one.log())


@pytest.mark.parametrize("source", ["header", "helper"])
def test_secrets_are_shown_and_stored_nowhere(team: Team, source: str) -> None:
    """A script's key has the whole environment in it, and a refusal may quote the secret."""
    server = team.server()
    proxy = team.proxy(server)
    accepted = {f"Bearer {SECRET}"}
    faults.require_header(proxy, "authorization", accepted)
    one = team.machine(proxy)
    if source == "header":
        one.env["CCSHIM_REMOTE_HEADER"] = f"authorization=Bearer {SECRET}"
    else:
        give_helper(one, SECRET)
    one.script("bin/mycc", 'exec gcc "$@"')
    one.share()
    one.share("bin/mycc -c a.c")
    accepted.clear()
    one.define("v.h", 2)
    one.expect("miss")
    assert one.places_with(SECRET, folders=(server.folder,)) == []


def test_different_keys_share_entries(team: Team, proxy: Proxy) -> None:
    for key, outcome in (("one", "miss"), ("two", "remote hit")):
        machine = team.machine(proxy, remote_header=f"x-api-key={key}")
        machine.expect(outcome)
        assert machine.flush().exit == 0


@pytest.mark.parametrize("trusted", [False, True])
def test_a_projects_server_gets_credentials_only_if_trusted(team: Team, trusted: bool) -> None:
    server = team.server()
    users, projects = team.proxy(server), team.proxy(server)
    one = team.machine(None, remote_timeout="30s")
    give_helper(one, SECRET)
    lines = [f"remote = {users.address}", f"remote_header = x-api-key={SECRET}"]
    lines += [f"trusted_remotes = {projects.address}"] * trusted
    one.write(one.home / USER_FILE, "\n".join(lines))
    one.share()
    assert users.calls[0].header("x-api-key") == [SECRET]

    one.write(".ccshim.conf", f"remote = {projects.address}\n")
    one.define("v.h", 2)
    one.share()
    assert {SECRET in str(call.headers) for call in projects.calls} == {trusted}


@pytest.mark.parametrize("trusted", [False, True])
def test_a_variables_server_gets_a_files_credentials_only_if_trusted(
    team: Team, proxy: Proxy, trusted: bool
) -> None:
    one = team.machine(proxy)
    lines = [f"remote = unix:{team.root}/mine", f"remote_header = x-api-key={SECRET}"]
    lines += [f"trusted_remotes = {proxy.address}"] * trusted
    one.write(one.home / USER_FILE, "\n".join(lines))
    one.share()
    assert {SECRET in str(call.headers) for call in proxy.calls} == {trusted}


def test_a_project_cannot_trust_itself_or_name_a_helper(team: Team, proxy: Proxy) -> None:
    one = team.machine(None, remote_timeout="30s", remote_header=f"x-api-key={SECRET}")
    one.script("helper", f"touch {one.root}/ran; echo {{}}")
    lines = [f"{name} = {proxy.address}" for name in ("remote", "trusted_remotes")]
    one.write(".ccshim.conf", "\n".join([*lines, "credential_helper = ./helper"]))
    one.compile(COMMAND)
    one.flush()
    assert not any(SECRET in str(call.headers) for call in proxy.calls)
    assert not (one.root / "ran").exists()
    assert "credential_helper" in one.ccshim("config").stderr
