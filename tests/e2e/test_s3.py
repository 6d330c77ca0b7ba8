"""The S3 store's calls, made through tests/s3_driver, against MinIO and a faulty proxy."""

import concurrent.futures
import contextlib
import json
import random
import ssl
import subprocess
import threading

import pytest
from buckets import proxy as faults
from buckets.minio import REGION, SECRET, environment
from buckets.proxy import Proxy
from harness.ports import Ports
from harness.server import BINARY

pytest_plugins = ["buckets.fixtures"]

DRIVER = BINARY.parent / "tests" / "drive_s3"
BLOB = random.Random(1).randbytes(100_000)
CALLS = [("put", "a.log"), ("read", "a.log", 5, 9), ("size", "a.log"), ("list",), ("remove", "b")]


class Store:
    def __init__(self, url, endpoint, **variables):
        self.url = url
        self.env = environment(endpoint, **variables)
        self.stall, self.patience = 30_000, 60_000

    def run(self, *call, data=BLOB, threads=1, repeats=1):
        command = [DRIVER, self.url, self.stall, self.patience, threads, repeats, *call]
        return subprocess.run(
            list(map(str, command)), input=data, env=self.env, capture_output=True, timeout=120
        )

    def __call__(self, *call, **options):
        done = self.run(*call, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def error(self, *call):
        done = self.run(*call)
        assert done.returncode == 1, done
        return done.stderr.decode()

    def names(self):
        return self("list").decode().splitlines()


@pytest.fixture
def store(bucket, proxy):
    bucket.put("p/a.log", BLOB)
    return Store(f"{bucket.url}/p", proxy.endpoint)


def test_blobs_are_put_read_in_ranges_and_removed(minio, bucket):
    store = Store(bucket.url, minio.endpoint)
    large = random.Random(2).randbytes(17 << 20)
    store("put", "large.run", data=large)
    store("put", "empty", data=b"")
    assert bucket.get("large.run") == large
    assert store.names() == ["empty", "large.run"]
    assert (int(store("size", "large.run")), int(store("size", "empty"))) == (len(large), 0)
    end = len(large)
    for offset, size in [(0, end), (7, 1), (7, 0), (end - 3, 9), (end, 1), (1, 2**64 - 1)]:
        assert store("read", "large.run", offset, size) == large[offset : offset + size]
    assert store("read", "large.run", 2**64 - 1, 5) == store("read", "empty", 0, 5) == b""
    store("remove", "large.run")
    store("remove", "large.run")
    assert bucket.objects() == ["empty"]
    for call in [("size", "large.run"), ("read", "large.run", 0, 1), ("read", "large.run", 0, 0)]:
        assert store.error(*call).startswith(f"not_found: {bucket.url}/large.run: ")
    assert "cannot name a blob" in store.error("put", "../x")


@pytest.mark.parametrize("prefix", ["a/b/c/", "a b+c", "%2F%zz", "k=v&x?y#z", "é/湖", "<'\">*~:@!"])
def test_a_prefix_is_taken_as_it_is_written(minio, bucket, prefix):
    store = Store(f"{bucket.url}/{prefix}", minio.endpoint)
    store("put", "x +y.log")
    assert bucket.objects() == [f"{prefix.rstrip('/')}/x +y.log"]
    assert store.names() == ["x +y.log"]
    assert store("read", "x +y.log", 3, 4) == BLOB[3:7]
    store("remove", "x +y.log")
    assert bucket.objects() == []


def test_a_listing_has_every_page_of_its_own_level_only(bucket, proxy):
    names = [f"{n:04} +&.run" for n in range(1020)]
    keys = [f"a b/{name}" for name in [*names, "below/x.run", ".hidden"]] + ["a bc/x", "x"]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: bucket.put(key, b""), keys))
    proxy.faults = [None, faults.quietly_cut_short]
    assert Store(f"{bucket.url}/a b", proxy.endpoint).names() == names
    assert ["continuation-token" in path for _, path in proxy.requests] == [False, True, True]


@pytest.mark.parametrize("token", ["", "<NextContinuationToken>t</NextContinuationToken>"])
def test_a_listing_that_cannot_be_finished_is_an_error(store, proxy, token):
    endless = f"<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>"
    proxy.rule = lambda _: faults.page(200, endless)
    store.env["AWS_MAX_ATTEMPTS"] = "2"
    assert "incomplete" in store.error("list")


def test_threads_reuse_connections(store, proxy):
    assert store("read", "a.log", 10, 20, threads=4, repeats=25) == BLOB[10:30] * 100
    assert len(proxy.requests) == 100
    assert len(proxy.clients) <= 4


PASSING = {
    "reset": faults.reset,
    "answer lost": faults.answer_lost,
    "cut short": faults.cut_short,
    "500": faults.INTERNAL_ERROR,
    "503": faults.SLOW_DOWN,
    "429": faults.page(429),
    "gateway's 404": faults.page(404),
    "request timeout": faults.s3_error(400, "RequestTimeout"),
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_fault_is_retried_and_if_it_lasts_the_store_is_unavailable(store, proxy, fault):
    for call, result in zip(CALLS, [b"", BLOB[5:14], b"100000", b"a.log\n", b""], strict=True):
        proxy.faults = [PASSING[fault]] * 2
        assert store(*call) == result
        assert proxy.faults == []
    proxy.rule = lambda _: PASSING[fault]
    store.env["AWS_MAX_ATTEMPTS"] = "2"
    for call in CALLS:
        error = store.error(*call)
        assert error.startswith("unavailable: s3://") and "tried 2 times" in error


def test_wrong_bytes_on_the_way_are_noticed(store, bucket, proxy):
    proxy.faults = [faults.page(200), faults.garbled_request]
    store("put", "new.log")
    assert bucket.get("p/new.log") == BLOB
    proxy.faults = [faults.page(200), faults.garbled_answer, faults.quietly_cut_short]
    assert store("read", "new.log", 0, len(BLOB)) == BLOB
    proxy.faults = [faults.quietly_cut_short]
    assert store("read", "new.log", 10, 100) == BLOB[10:110]


def test_a_server_may_ignore_ranges(store, proxy):
    def whole(exchange):
        exchange.answer(200, {"etag": '"e"'}, BLOB)

    proxy.rule = lambda _: whole
    assert store("read", "a.log", 10, 5) == BLOB[10:15]
    assert int(store("size", "a.log")) == len(BLOB)


def test_no_call_waits_for_ever(store, proxy):
    store.stall = 300
    proxy.faults = [faults.stall]
    assert store("read", "a.log", 0, 4) == BLOB[:4]
    store.patience = 1000
    for fault in (faults.stall, faults.trickle):
        proxy.rule = lambda _, fault=fault: fault
        assert "timed out" in store.error("put", "a.log")


def test_a_server_that_is_down_is_named(bucket):
    with contextlib.closing(Ports()) as ports:
        endpoint = f"http://{ports.address()}"
        error = Store(bucket.url, endpoint, AWS_MAX_ATTEMPTS="3").error("size", "a.log")
    assert error.startswith("unavailable") and endpoint in error and "tried 3 times" in error


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "check AWS_ACCESS_KEY_ID"),
        ({"AWS_SECRET_ACCESS_KEY": f"{SECRET}!"}, "check AWS_SECRET_ACCESS_KEY"),
        ({"AWS_SESSION_TOKEN": SECRET}, "AWS_SESSION_TOKEN"),
        ({"AWS_REGION": "us-west-2"}, f"set AWS_REGION to {REGION}"),
    ],
)
def test_wrong_settings_are_named_at_once(store, proxy, variables, expected):
    store.env |= variables
    for call in CALLS:
        error = store.error(*call)
        assert error.startswith("unavailable") and expected in error and SECRET not in error
    assert len(proxy.requests) == len(CALLS)


def test_a_missing_bucket_is_not_a_missing_blob(minio):
    for call in CALLS:
        error = Store("s3://absent/p", minio.endpoint).error(*call)
        assert error.startswith("unavailable") and "there is no such bucket" in error


def test_a_wrong_clock_is_named(store, proxy):
    def from_the_past(exchange):
        exchange.headers.replace_header("x-amz-date", "20200101T000000Z")
        faults.passed_on(exchange)

    proxy.faults = [from_the_past]
    assert "clock" in store.error("list")


def test_temporary_keys_do_what_their_policy_allows(minio, store, proxy):
    reading = {"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": ["arn:aws:s3:::*"]}
    session = minio.session(json.dumps({"Version": "2012-10-17", "Statement": [reading]}))
    store.env |= session
    assert store("read", "a.log", 0, 4) == BLOB[:4]
    assert "access is denied" in store.error("put", "a.log")
    proxy.faults = [faults.s3_error(400, "Odd", f"not {session['AWS_SESSION_TOKEN']}")]
    assert "Odd: not (hidden)" in store.error("list")


def test_tls_trusts_the_ca_bundle_and_nothing_unknown(minio, bucket, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext"
    command = [*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Proxy(minio.address, tls) as proxy:
        assert "set AWS_CA_BUNDLE" in Store(bucket.url, proxy.endpoint).error("list")
        Store(bucket.url, proxy.endpoint, AWS_CA_BUNDLE=str(certificate))("put", "a.log")
    assert bucket.get("a.log") == BLOB


def test_one_of_racing_claims_wins(store, proxy):
    everyone = threading.Barrier(6)
    turn = threading.Lock()

    def together(exchange):
        everyone.wait(60)
        faults.passed_on(exchange)

    # Each reads its claim back before the next one's arrives, so only the condition can decide.
    def in_turn(exchange):
        if exchange.command == "PUT":
            turn.acquire()
        answer = exchange.forward()
        if exchange.command == "GET":
            turn.release()
        exchange.answer(*answer)

    proxy.faults = [together] * 6
    proxy.rule = lambda _: in_turn
    assert sorted(store("claim", "1.claim", threads=6).split()) == [b"lost"] * 5 + [b"won"]


@pytest.mark.parametrize("fault", [faults.answer_lost, faults.s3_error(501, "NotImplemented")])
def test_a_claim_survives_a_lost_answer_and_a_server_without_conditions(store, proxy, fault):
    proxy.faults = [None, fault]
    assert store("claim", "1.claim", repeats=2) == b"won\nlost\n"
