"""Real stores that keep bytes under names: nginx, MinIO, SeaweedFS and a folder.

Each has `settings()`, the variables that send ccshim to it. Servers listen on loopback only.
"""

import contextlib
import hashlib
import hmac
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlencode

import pytest

from support.servers import START_ATTEMPTS, START_SECONDS, Certificates, free_port
from support.toolchains import conda_file

PATIENT = {"CCSHIM_REMOTE_TIMEOUT": "30s"}
REGION = "eu-west-3"
# Should ccshim ever overlook the endpoint that a test names, its requests end at this closed port.
NO_WAY_OUT = {"all_proxy": "http://127.0.0.1:1"}


class Daemon:
    """A server with its state under `folder`. It can be stopped, and started on the same port."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = 0
        self.env: dict[str, str] = {}
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def command(self) -> list[str | Path]:
        raise NotImplementedError

    def is_ready(self) -> bool:
        raise NotImplementedError

    def start(self) -> None:
        """Another process may take a free port first, hence the retries."""
        self.folder.mkdir(parents=True, exist_ok=True)
        earlier_port = self.port
        for _ in range(START_ATTEMPTS):
            self.port = earlier_port or free_port()
            command = self.command()
            with open(self.folder / "log", "ab") as log:
                self.process = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env={"HOME": str(self.folder), **self.env},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            deadline = time.monotonic() + START_SECONDS
            while self.process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(OSError, http.client.HTTPException):
                    if self.is_ready():
                        return
                time.sleep(0.02)
            self.stop()
        pytest.fail(f"the server did not start:\n{(self.folder / 'log').read_text()[-2000:]}")

    def stop(self) -> None:
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None


NGINX_CONF = """
daemon off;
master_process off;
pid pid;
events {{}}
http {{
    log_format calls '$connection $server_protocol $request_method $uri $status';
    access_log calls calls;
    client_body_temp_path temporary;
    proxy_temp_path temporary;
    fastcgi_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    client_max_body_size 0;
    server {{
        listen 127.0.0.1:{port} {listening};
        root data;
        {tls}
        location / {{ {location} }}
    }}
}}
"""
WRITABLE = "dav_methods PUT; create_full_put_path on;"


class Nginx(Daemon):
    """With `tls` it speaks HTTP/2, and demands a client certificate unless `verify` is "off"."""

    def __init__(
        self,
        folder: Path,
        location: str = WRITABLE,
        tls: Certificates | None = None,
        verify: str = "on",
    ) -> None:
        super().__init__(folder)
        self.location = location
        self.data = folder / "data"
        self._tls = tls
        self._verify = verify

    def command(self) -> list[str | Path]:
        program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        tls = self._tls and (
            f"ssl_certificate {self._tls.path('server.pem')};"
            f"ssl_certificate_key {self._tls.path('server.key')};"
            f"ssl_client_certificate {self._tls.path('ca.pem')}; ssl_verify_client {self._verify};"
        )
        listening = "ssl http2" if tls else ""
        text = NGINX_CONF.format(
            port=self.port, listening=listening, tls=tls or "", location=self.location
        )
        (self.folder / "nginx.conf").write_text(text)
        (self.folder / "pid").unlink(missing_ok=True)
        self.data.mkdir(exist_ok=True)
        return [program or pytest.skip("needs nginx"), "-p", self.folder, "-c", "nginx.conf"]

    def is_ready(self) -> bool:
        return (self.folder / "pid").exists()

    @property
    def address(self) -> str:
        return f"https://localhost:{self.port}" if self._tls else f"http://127.0.0.1:{self.port}"

    def settings(self) -> dict[str, str]:
        tls = self._tls.settings() if self._tls else {}
        return {"CCSHIM_REMOTE": self.address, **PATIENT, **tls}

    def calls(self) -> list[list[str]]:
        """Each request's connection, protocol, method, path and status."""
        return [line.split() for line in (self.folder / "calls").read_text().splitlines()]


@dataclass(frozen=True)
class Keys:
    id: str
    secret: str
    token: str = ""

    def variables(self) -> dict[str, str]:
        keys = {"AWS_ACCESS_KEY_ID": self.id, "AWS_SECRET_ACCESS_KEY": self.secret}
        return keys | {"AWS_SESSION_TOKEN": self.token}

    def lines(self) -> str:
        """As in a profile."""
        return "".join(f"{name.lower()} = {value}\n" for name, value in self.variables().items())


OWNER = Keys("OWNERKEYID0123456789", "owner/secret+0123456789abcdefghij")


def signature(text: str, scope: str, secret: str) -> str:
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class S3Server(Daemon):
    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def request(self, method: str, target: str, body: str = "", service: str = "s3") -> str:
        """As the owner. Raises OSError if it is refused."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = f"{now[:8]}/{REGION}/{service}/aws4_request"
        digest = hashlib.sha256(body.encode()).hexdigest()
        headers = {"host": f"127.0.0.1:{self.port}", "x-amz-content-sha256": digest}
        headers["x-amz-date"] = now
        path, _, query = target.partition("?")
        lines, names = [f"{name}:{value}" for name, value in headers.items()], ";".join(headers)
        canonical = "\n".join([method, path, query, *lines, "", names, digest])
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={OWNER.id}/{scope}, SignedHeaders={names}, "
            f"Signature={signature(text, scope, OWNER.secret)}"
        )
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request(method, target, body, headers)
            answer = link.getresponse()
            content = answer.read().decode("latin-1")
        if answer.status >= 300:
            raise OSError(f"{method} {target}: {content}")
        return content

    def is_ready(self) -> bool:
        self.request("PUT", f"/{self.bucket().name}/ready", "yes")
        return True

    def bucket(self) -> "Bucket":
        name = f"bucket-{uuid.uuid4().hex}"
        self.request("PUT", f"/{name}")
        return Bucket(self, name)


class Minio(S3Server):
    def command(self) -> list[str | Path]:
        self.env = {"MINIO_ROOT_USER": OWNER.id, "MINIO_ROOT_PASSWORD": OWNER.secret}
        self.env |= {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
        self.env |= {"MINIO_SITE_REGION": REGION, "MINIO_CI_CD": "on"}
        program = conda_file("minio-server", "bin/minio")
        return [program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", "data"]


class Seaweed(S3Server):
    def command(self) -> list[str | Path]:
        keys = {"accessKey": OWNER.id, "secretKey": OWNER.secret}
        owner = {"name": "owner", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [owner]}))
        flags = ["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        flags += ["-s3", "-s3.config=s3.json", f"-s3.port={self.port}", "-s3.port.iceberg=0"]
        flags += ["-master.volumeSizeLimitMB=64", "-volume.max=100"]
        for part in ("master", "volume", "filer"):
            flags += [f"-{part}.port={free_port()}", f"-{part}.port.grpc={free_port()}"]
        flags.append(f"-s3.port.grpc={free_port()}")
        return [conda_file("seaweedfs", "bin/weed"), "server", *flags]


@dataclass(frozen=True)
class Bucket:
    server: S3Server
    name: str

    @property
    def address(self) -> str:
        return f"s3://{self.name}/ci/g++=12"

    def settings(self) -> dict[str, str]:
        place = {"CCSHIM_REMOTE": self.address, "AWS_ENDPOINT_URL": self.server.endpoint}
        return {**place, "AWS_REGION": REGION, **OWNER.variables(), **PATIENT, **NO_WAY_OUT}

    def keys(self) -> list[str]:
        return re.findall("<Key>(.*?)</Key>", self.server.request("GET", f"/{self.name}"))

    def _policy(self, actions: tuple[str, ...], **more: object) -> str:
        resources = [f"arn:aws:s3:::{self.name}/*"]
        allowed = {"Effect": "Allow", "Action": actions, "Resource": resources, **more}
        return json.dumps({"Version": "2012-10-17", "Statement": [allowed]})

    def make_public(self) -> None:
        """Anyone may then read, but not list or write."""
        policy = self._policy(("s3:GetObject",), Principal={"AWS": ["*"]})
        self.server.request("PUT", f"/{self.name}?policy=", policy)

    def session(self, *actions: str) -> Keys:
        """Temporary keys that allow only these."""
        form = {"Action": "AssumeRole", "Version": "2011-06-15", "Policy": self._policy(actions)}
        answer = self.server.request("POST", "/", urlencode(form), "sts")
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
        return Keys(*(re.findall(f"<{name}>(.*?)<", answer)[0] for name in names))


@dataclass(frozen=True)
class SharedFolder:
    data: Path

    @property
    def address(self) -> str:
        return f"file://{self.data}"

    def settings(self) -> dict[str, str]:
        return {"CCSHIM_REMOTE": self.address, **PATIENT}
