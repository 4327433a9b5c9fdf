"""S3, against MinIO. address_test.c has the URLs for AWS itself, and the details of profiles."""

import json
import re

import pytest

from remote.mock_http import MockHttp, Request
from remote.team import Machine, Team
from remote.test_credentials import USER_FILE
from support.servers import Certificates
from support.stores import OWNER, Bucket, Keys

READ, WRITE = "s3:GetObject", "s3:PutObject"
WRONG = Keys(OWNER.id, "wrong-secret")


def without_keys(team: Team, remote: Bucket | MockHttp, **settings: str) -> Machine:
    machine = team.machine(remote, **settings)
    for name in OWNER.variables():
        del machine.env[name]
    return machine


def test_temporary_keys_that_may_not_list(team: Team, bucket: Bucket) -> None:
    keys = bucket.session(READ, WRITE)
    one, two = team.machine(bucket), team.machine(bucket)
    one.env |= keys.variables()
    one.share()
    assert [re.sub("[0-9a-f]{64}", "", key) for key in bucket.keys()] == ["ci/g++=12/ac/"] * 2
    assert one.places_with(keys.id, keys.secret, keys.token) == []
    two.env |= bucket.session(READ).variables()
    two.expect("miss", "gcc -O1 -c a.c")
    assert "HTTP 403 AccessDenied" in two.flush().stderr
    two.expect("remote hit")


def test_a_public_bucket_needs_no_keys(team: Team, bucket: Bucket) -> None:
    team.machine(bucket).share()
    two = without_keys(team, bucket, remote_upload="off")
    two.expect("miss", "gcc -O1 -c a.c")
    assert two.stats()["remote_errors"] == 0
    assert "no telling whether you may read" in " ".join(two.doctor().stdout.split())
    bucket.make_public()
    two.expect("remote hit")
    three = team.machine(bucket, aws_credentials="off")
    three.env |= WRONG.variables()
    three.expect("remote hit")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        (WRONG.variables(), "SignatureDoesNotMatch"),
        ({"CCSHIM_REMOTE": "s3://no-such-bucket"}, "NoSuchBucket"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "must be set together"),
    ],
    ids=["secret", "bucket", "half"],
)
def test_a_mistake_is_named_and_does_not_reach_other_calls(
    team: Team, bucket: Bucket, variables: dict[str, str], cause: str
) -> None:
    one = team.machine(bucket)
    one.expect("miss", env=variables | {"CCSHIM_REMOTE_UPLOAD": "off"})
    assert cause in one.log()[-1]["remote_error"]
    one.define("v.h", 2)
    one.share()


def test_a_wrong_region_is_corrected(team: Team, bucket: Bucket) -> None:
    one = team.machine(bucket)
    one.env["AWS_REGION"] = "us-west-2"
    one.share()


def test_a_region_from_a_redirect_is_taken_only_if_it_is_a_name(team: Team) -> None:
    def moved(request: Request) -> None:
        is_there = "/ap-south-1/s3/" in request.headers["authorization"]
        request.answer(301, x_amz_bucket_region="evil.test/" if is_there else "ap-south-1")

    server = team.enter_context(MockHttp(moved, "s3"))
    one = team.machine(server, remote_upload="off")
    one.expect("miss")
    regions = [re.findall(r"/\d{8}/(.*)/s3/", text)[0] for text in server.seen[:6]]
    assert regions == ["us-east-1"] * 3 + ["ap-south-1"] * 3
    assert "evil" not in str(server.seen)


def test_keys_that_are_rotated_in_a_profile(team: Team, bucket: Bucket) -> None:
    one = without_keys(team, bucket)
    one.env |= {"AWS_PROFILE": "ci", "AWS_SHARED_CREDENTIALS_FILE": "keys"}
    one.write("keys", f"[default]\n{WRONG.lines()}[ci]\n{bucket.session(READ).lines()}")
    one.expect("miss")
    assert one.flush().exit == 1
    first = one.agent()["pid"]
    one.write("keys", f"[ci]\n{OWNER.lines()}")
    one.define("v.h", 2)
    one.share()
    assert one.agent()["pid"] == first


def test_a_credential_process_is_asked_again_after_a_refusal(team: Team, bucket: Bucket) -> None:
    one = without_keys(team, bucket)
    for number, keys in enumerate((WRONG, bucket.session(READ, WRITE))):
        answer = {"Version": 1, "AccessKeyId": keys.id, "SecretAccessKey": keys.secret}
        answer |= {"SessionToken": keys.token, "Expiration": "2999-01-01T00:00:00Z"}
        one.write(one.home / f"{number}.json", json.dumps(answer))
    script = 'cd "$HOME"; touch runs; cat "$(wc -l <runs).json"; echo "$#:$1" >>runs'
    one.script(f"{one.home}/my keys", script)
    line = f'credential_process = "{one.home}/my keys" "$HOME; x"'
    one.write(one.home / ".aws/config", f"[default]\n{line}\n")
    one.share()
    assert (one.home / "runs").read_text() == "1:$HOME; x\n" * 2


def test_a_broken_credential_process_is_named_but_not_quoted(team: Team, bucket: Bucket) -> None:
    one = without_keys(team, bucket)
    one.write(one.home / ".aws/config", "[default]\ncredential_process = echo s3cr3t\n")
    one.expect("miss")
    assert "credential_process echo" in one.log()[-1]["remote_error"]
    assert "s3cr3t" not in json.dumps(one.log())


def test_a_private_authority(team: Team, bucket: Bucket, certificates: Certificates) -> None:
    location = f"proxy_pass {bucket.server.endpoint}; proxy_set_header Host $http_host;"
    front = team.nginx(location=location, tls=certificates, verify="off")
    one = team.machine(bucket)
    one.env |= {"AWS_ENDPOINT_URL_S3": front.address, "AWS_CA_BUNDLE": certificates.path("ca.pem")}
    one.share()
    assert front.calls()


@pytest.mark.parametrize("trusted", [False, True])
def test_a_projects_bucket_gets_credentials_only_if_trusted(team: Team, trusted: bool) -> None:
    server = team.enter_context(MockHttp(lambda request: request.answer(404), "s3"))
    one = team.machine(server, remote_upload="off")
    del one.env["CCSHIM_REMOTE"]
    lines = ["remote = s3://bucket/project", "aws_credentials = on"]
    one.write(".ccshim.conf", "\n".join([*lines, "remote_header = x-amz-acl=public-read"]))
    one.write(one.home / USER_FILE, f"trusted_remotes = s3://{'bucket' if trusted else 'buck'}\n")
    one.expect("miss")
    assert {OWNER.id in text for text in server.seen} == {trusted}
    assert "x-amz-acl" not in str(server.seen)
    assert ("AWS credentials are not sent" in one.ccshim("config").stderr) != trusted
