"""Bazel's HTTP cache protocol, against nginx."""

import base64
import json
from urllib.parse import quote

import pytest

from remote.mock_http import MockHttp, Request
from remote.team import Team
from remote.test_credentials import SECRET, USER_FILE, give_helper, questions
from support.processes import wait_until
from support.servers import Certificates, free_port
from support.stores import OWNER, WRITABLE, Nginx

PASSWORD = f"{SECRET}:/@ é"
LOGIN = f"me:{quote(PASSWORD, safe='')}@"
ENCODED = base64.b64encode(f"me:{PASSWORD}".encode()).decode()


def with_login(address: str) -> str:
    return address.replace("://", f"://{LOGIN}")


def demanding(team: Team, header: str, value: str) -> Nginx:
    return team.nginx(location=f'if ($http_{header} != "{value}") {{ return 401; }} {WRITABLE}')


def test_a_hit_is_four_requests_on_connections_that_stay_open(team: Team) -> None:
    server = team.nginx()
    one, two = (team.machine(server, remote=f"{server.address}/team/v1/") for _ in range(2))
    commands = one.sources(4)
    two.sources(4)
    one.compile_at_once(commands)
    assert one.flush().exit == 0
    one.ccshim("agent", "stop")
    before = len(server.calls())
    for command in commands:
        two.compile(command)
    assert two.outcomes() == ["remote hit"] * 4
    calls = server.calls()[before:]
    assert len(calls) <= 4 * 4
    assert len({call[0] for call in calls}) <= 3
    assert all(call[3].startswith("/team/v1/ac/") for call in calls)


def test_a_server_that_goes_and_comes_back(team: Team) -> None:
    server = team.nginx()
    one = team.machine(server)
    one.share()
    server.stop()
    server.start()
    one.define("v.h", 2)
    one.share()
    server.stop()
    one.define("v.h", 3)
    one.expect("miss")
    assert "connect" in one.log()[-1]["remote_error"]
    assert server.address in one.problem()
    assert one.flush().exit == 1


def test_a_server_that_is_read_only(team: Team) -> None:
    server = team.nginx()
    team.machine(server).share()
    server.stop()
    server.location = ""
    server.start()
    two = team.machine(server, remote_upload="off")
    two.start_agent()
    del two.env["CCSHIM_REMOTE_UPLOAD"]
    two.expect("miss", "gcc -O1 -c a.c")
    assert "HTTP 405" in two.flush().stderr
    two.expect("remote hit")
    assert "allow PUT" in two.problem()


def test_tls_and_http2(team: Team, certificates: Certificates) -> None:
    server = team.nginx(tls=certificates)
    team.machine(server).share()
    team.machine(server).expect("remote hit")
    assert {call[1] for call in server.calls()} == {"HTTP/2.0"}
    for setting, cause in (
        ({"tls_certificate": "none"}, "certificate"),
        ({"tls_certificate": "/absent.pem"}, "tls_certificate: /absent.pem"),
        ({"tls_client_certificate": "none", "tls_client_key": "none"}, "HTTP 400"),
    ):
        stranger = team.machine(server, remote_upload="off", **setting)
        stranger.expect("miss")
        assert cause in stranger.log()[-1]["remote_error"]


@pytest.mark.parametrize("place", ["variable", "file"])
def test_a_password_in_the_address(team: Team, place: str) -> None:
    (team.root / "users").write_text(f"me:{{PLAIN}}{SECRET}@é\n")
    login = f"me:{quote(f'{SECRET}@é')}@"
    location = f"auth_basic cache; auth_basic_user_file {team.root}/users; {WRITABLE}"
    server = team.nginx(location=location)
    address = server.address.replace("://", f"://{login}")
    one = team.machine(server, remote=address)
    if place == "file":
        one.write(one.home / USER_FILE, f"remote = {one.env.pop('CCSHIM_REMOTE')}\n")
    one.share()
    encoded = base64.b64encode(f"me:{SECRET}".encode()).decode()[:-4]
    assert one.places_with(SECRET, encoded, folders=(server.data,)) == []
    stranger = team.machine(server)
    stranger.expect("miss")
    assert "HTTP 401" in stranger.log()[-1]["remote_error"]


def test_a_password_goes_to_no_other_server_even_if_that_is_trusted(team: Team) -> None:
    other = team.enter_context(MockHttp(lambda request: request.answer(404)))
    one = team.machine(None, remote_upload="off", remote_timeout="30s")
    own = with_login(f"http://127.0.0.1:{free_port()}")
    one.write(one.home / USER_FILE, f"remote = {own}\ntrusted_remotes = {other.address}\n")
    one.write(".ccshim.conf", f"remote = {other.address}/path\n")
    one.expect("miss")
    assert other.seen
    assert "authorization" not in str(other.seen).lower()


def test_a_header(team: Team) -> None:
    server = demanding(team, "x_api_key", SECRET)
    team.machine(server, remote_header=f"X-Api-Key={SECRET}").share()


def test_a_helper_is_given_the_address_and_is_asked_again_after_a_refusal(team: Team) -> None:
    server = demanding(team, "authorization", "Bearer first")
    one = team.machine(server, remote=f"{server.address}/team")
    give_helper(one, "first")
    one.share()
    server.stop()
    server.location = server.location.replace("first", "second")
    server.start()
    give_helper(one, "second")
    one.define("v.h", 2)
    one.share()
    assert questions(one) == [f"get {json.dumps({'uri': f'{server.address}/team'})}"] * 2


def test_a_lookup_does_not_wait_while_a_refused_upload_asks_the_helper(team: Team) -> None:
    one = team.machine(team.nginx(location="limit_except GET { deny all; }"))
    give_helper(one, "reader")
    helper = one.env["CCSHIM_CREDENTIAL_HELPER"]
    script = 'cd "$HOME"; mkdir first || { touch again; until [ -e go ]; do sleep 0.1; done; }'
    one.script(helper, f"{script}; cat answer")
    one.compile("gcc -c a.c")
    wait_until((one.home / "again").exists, "the helper is asked again")
    one.compile("gcc -O1 -c a.c")
    (one.home / "go").touch()
    assert not one.log()[-1]["remote_error"]
    assert one.flush().exit == 1


@pytest.mark.parametrize(
    ("token", "project", "cause"),
    [
        ("token\rHost: other", "", "does not allow"),
        ("token", "remote_header = Host=other", "another host"),
    ],
)
def test_a_header_cannot_send_a_request_elsewhere(
    team: Team, token: str, project: str, cause: str
) -> None:
    server = team.nginx()
    one = team.machine(server)
    give_helper(one, token)
    one.write(".ccshim.conf", project)
    one.expect("miss")
    assert cause in one.log()[-1]["remote_error"]
    assert server.calls() == []


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_redirect_is_not_followed_and_nothing_that_it_says_is_shown(
    team: Team, scheme: str
) -> None:
    other = team.enter_context(MockHttp(lambda request: request.answer(404)))

    def redirect(request: Request) -> None:
        echo = f"<Code>{OWNER.id}</Code><Endpoint>{other.address}</Endpoint>{request.headers}"
        body = echo if scheme == "s3" else f"<Code>{PASSWORD}</Code>{request.headers}"
        request.answer(307, body.encode(), location=f"{other.address}/{SECRET}")

    server = team.enter_context(MockHttp(redirect, scheme))
    one = team.machine(server, remote_header=f"x-api-key={SECRET}")
    one.env["CCSHIM_REMOTE"] = one.env["CCSHIM_REMOTE"].replace("http://", f"http://{LOGIN}")
    one.env["AWS_SESSION_TOKEN"] = f"token-{SECRET}"
    one.expect("miss")
    assert "redirect" in one.log()[-1]["remote_error"]
    assert (ENCODED if scheme == "http" else f"token-{SECRET}") in server.seen[0]
    assert one.places_with(SECRET, ENCODED, OWNER.id, OWNER.secret) == []
    assert other.seen == []


def test_a_proxy_is_used_except_for_loopback(team: Team) -> None:
    """libcurl takes any name under .localhost to be this machine, but ccshim does not."""
    server = team.nginx()
    one = team.machine(server, remote=f"http://cache.localhost:{free_port()}")
    one.env["http_proxy"] = server.address
    one.share()
    one.define("v.h", 2)
    one.expect("miss", env={"http_proxy": f"bad://me:{SECRET}@127.0.0.1:1"})
    assert one.log()[-1]["remote_error"]
    assert SECRET not in json.dumps(one.log())
    two = team.machine(server)
    two.env["http_proxy"] = f"http://127.0.0.1:{free_port()}"
    two.expect("remote hit")


def test_bazels_actions_reach_the_agent_that_was_started_last(team: Team) -> None:
    """They lack the variable for the proxy, without which there is no server."""
    server = team.nginx()
    one = team.machine(server, remote=f"http://cache.localhost:{free_port()}")
    for proxy in (server.address, "http://127.0.0.1:1", server.address):
        one.succeed([one.program, "agent", "start"], env={"http_proxy": proxy})
    one.compile("gcc -c a.c", env={"PWD": "/proc/self/cwd"})
    one.compile("gcc -O1 -c a.c", via=["env", "--unset=HOME"])
    assert one.flush().exit == 0
    assert one.stats()["remote_uploads"] == 2
