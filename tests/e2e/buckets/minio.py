"""MinIO on a free loopback port, and a small client that shares nothing with Varve's."""

import contextlib
import datetime
import hashlib
import hmac
import http.client
import itertools
import os
import subprocess
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from harness.ports import Ports
from harness.server import ROOT, eventually

PROGRAM = Path(os.environ.get("VARVE_MINIO", ROOT / "build" / "minio"))
KEY_ID = "varve-tests"
SECRET = "a/secret+of:the=tests"
REGION = "eu-north-1"


def environment(endpoint, **overrides):
    """The caller's, with no way to reach any S3 server but the one at `endpoint`."""
    foreign = ("AWS_", "VARVE_", "MINIO_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    ours = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL_S3": "",
        "no_proxy": "*",
    }
    return kept | ours | overrides


def texts(xml, tag):
    return [element.text for element in ElementTree.fromstring(xml).iterfind(f".//{{*}}{tag}")]


class Minio:
    def __init__(self, address):
        self.address = address
        self.endpoint = f"http://{address}"
        self._numbers = itertools.count()

    def call(self, method, path, body=b"", query=None, service="s3", headers=None):
        """The body of the answer to a signed request, which must succeed."""
        stamp = datetime.datetime.now(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")
        digest = hashlib.sha256(body).hexdigest()
        signed = {"host": self.address, "x-amz-content-sha256": digest, "x-amz-date": stamp}
        path = quote(path)
        query = "&".join(f"{k}={quote(v, safe='')}" for k, v in sorted((query or {}).items()))
        lines = [f"{name}:{value}" for name, value in signed.items()]
        canonical = "\n".join([method, path, query, *lines, "", ";".join(signed), digest])
        scope = f"{stamp[:8]}/{REGION}/{service}/aws4_request"
        summary = hashlib.sha256(canonical.encode()).hexdigest()
        key = f"AWS4{SECRET}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{summary}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        signed["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope}, "
            f"SignedHeaders={';'.join(signed)}, Signature={key.hex()}"
        )
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, f"{path}?{query}", body, signed | (headers or {}))
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise OSError(f"{method} {path}: {response.status} {answer}")
        return answer

    def bucket(self):
        name = f"bucket-{next(self._numbers)}"
        self.call("PUT", f"/{name}")
        return Bucket(self, name)

    def session(self, policy=None):
        """The variables for temporary keys, which may do what `policy` allows."""
        form = "Action=AssumeRole&Version=2011-06-15"
        form += f"&Policy={quote(policy, safe='')}" if policy else ""
        kind = {"content-type": "application/x-www-form-urlencoded"}
        answer = self.call("POST", "/", form.encode(), service="sts", headers=kind)
        return {
            "AWS_ACCESS_KEY_ID": texts(answer, "AccessKeyId")[0],
            "AWS_SECRET_ACCESS_KEY": texts(answer, "SecretAccessKey")[0],
            "AWS_SESSION_TOKEN": texts(answer, "SessionToken")[0],
        }


class Bucket:
    def __init__(self, minio, name):
        self.minio = minio
        self.name = name
        self.url = f"s3://{name}"

    def put(self, key, body):
        self.minio.call("PUT", f"/{self.name}/{key}", body)

    def get(self, key):
        return self.minio.call("GET", f"/{self.name}/{key}")

    def delete(self, key):
        self.minio.call("DELETE", f"/{self.name}/{key}")

    def objects(self):
        """The first thousand keys."""
        return texts(self.minio.call("GET", f"/{self.name}", query={"list-type": "2"}), "Key")


def start_minio(folder, server):
    """The process that serves `folder`/data at the address of `server`, once it is ready."""
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": REGION,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = [PROGRAM, "server", "--address", server.address, folder / "data"]
    with (folder / "log").open("ab") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)

    def ready():
        assert process.poll() is None, (folder / "log").read_text()
        with contextlib.suppress(OSError):
            return server.bucket()

    try:
        eventually(ready, "MinIO to start")
    except BaseException:
        process.kill()
        process.wait()
        raise
    return process


def skip_without_minio():
    if not PROGRAM.exists():
        pytest.skip("S3 IS NOT TESTED: install micromamba for ./dev test, or set VARVE_MINIO")


@contextlib.contextmanager
def run_minio(folder):
    skip_without_minio()
    with contextlib.closing(Ports()) as ports:
        server = Minio(ports.address())
        with start_minio(folder, server) as process:
            try:
                yield server
            finally:
                process.kill()
