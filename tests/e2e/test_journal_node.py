"""`varve journal` on the wire, through a client that shares no code with it."""

import contextlib
import functools
import http.client
import random
import re
import signal
import socket
import struct
import subprocess
import zlib

import pytest
from google.protobuf import descriptor_pool, message_factory
from harness.cli import Cli
from harness.client import compile_proto
from harness.server import BINARY, PATIENCE, ROOT, eventually

PROTOCOL = b"org.apache.hadoop.hdfs.qjournal.protocol.QJournalProtocol"
CLIENT_ID = bytes(range(16))
PREAMBLE = b"hrpc\x09\x00\x00"
SUCCESS, ERROR, FATAL = range(3)
JID = {"identifier": "j"}
NAMESPACE = {
    "buildVersion": "",
    "unused": 0,
    "blockPoolID": "",
    "softwareVersion": "",
    "storageInfo": {"layoutVersion": 2**32 - 67, "namespceID": 7, "clusterID": "a: b", "cTime": 0},
}
SEGMENT_HEADER = struct.pack(">ii", -67, 0)


@functools.cache
def message(name):
    pool = descriptor_pool.DescriptorPool()
    for proto in ("hadoop_ipc.proto", "qjournal.proto"):
        pool.Add(compiled(proto))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"hadoop.{name}Proto"))


@functools.cache
def compiled(proto):
    return compile_proto(ROOT / "proto" / proto)


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def sized(data):
    return varint(len(data)) + data


def unsized(data):
    """The first part that has a varint length, and what follows it."""
    end = next(at for at, byte in enumerate(data) if byte < 128) + 1
    size = sum((byte & 127) << 7 * at for at, byte in enumerate(data[:end]))
    return data[end : end + size], data[end + size :]


def frame(call_id, *parts, kind=2):
    zigzag = varint(call_id << 1 ^ call_id >> 63)
    header = bytes([8, kind, 0x10, 0, 0x18]) + zigzag + b"\x22" + sized(CLIENT_ID) + b"\x28\x01"
    body = b"".join(map(sized, (header, *parts)))
    return struct.pack(">I", len(body)) + body


def call_frame(method, request=b"", protocol=PROTOCOL, version=1):
    header = b"\x0a" + sized(method.encode()) + b"\x12" + sized(protocol) + bytes([0x18, version])
    return frame(5, header, request)


CONTEXT = frame(-3, b"\x1a" + sized(PROTOCOL))
GREETING = PREAMBLE + CONTEXT
IS_FORMATTED = call_frame("isFormatted", b"\x0a\x03\x0a\x01j")


def record(txid, body):
    start = struct.pack(">Biq", 0x7E, 12 + len(body), txid) + body
    return start + struct.pack(">I", zlib.crc32(start))


class Connection:
    def __init__(self, address, opening):
        self.socket = socket.create_connection(address, PATIENCE)
        self.socket.sendall(opening)
        self.input = self.socket.makefile("rb")
        self.serial = 0

    def close(self):
        self.input.close()
        self.socket.close()

    def reply(self):
        (size,) = struct.unpack(">I", self.input.read(4))
        header, rest = unsized(self.input.read(size))
        return message("common.RpcResponseHeader").FromString(header), rest

    def send(self, method, **fields):
        kind = message(f"hdfs.{method[0].upper()}{method[1:]}Request")
        if "reqInfo" in kind.DESCRIPTOR.fields_by_name:
            self.serial += 1
            fields["reqInfo"] = {"journalId": JID, "epoch": 1, "ipcSerialNumber": self.serial}
        else:
            fields["jid"] = JID
        self.socket.sendall(call_frame(method, kind(**fields).SerializeToString()))

    def call(self, method, **fields):
        self.send(method, **fields)
        header, rest = self.reply()
        assert header.status == SUCCESS, header.errorMsg
        assert (header.callId, header.clientId, header.serverIpcVersionNum) == (5, CLIENT_ID, 9)
        body, left = unsized(rest)
        assert not left
        return message(f"hdfs.{method[0].upper()}{method[1:]}Response").FromString(body)

    def write_segment(self, records):
        self.call("format", nsInfo=NAMESPACE)
        self.call("newEpoch", nsInfo=NAMESPACE, epoch=1)
        self.call("startLogSegment", txid=1, layoutVersion=-67)
        for txid, data in enumerate(records, 1):
            self.call("journal", segmentTxnId=1, firstTxnId=txid, numTxns=1, records=data)


class Node:
    """Started with no --http, and ready. It must stop cleanly."""

    def __init__(self, folder, stack, *flags):
        folder.mkdir()
        self.data = folder / "data"
        self._stack = stack
        self.log = log = folder / "log"
        with log.open("wb") as out:
            command = [BINARY, "journal", "--data", self.data, "--listen", "127.0.0.1:0"]
            self.process = stack.enter_context(subprocess.Popen([*command, *flags], stderr=out))
        stack.callback(self.process.kill)
        stack.callback(self.stop)
        banner = r"http on \S+:(\d+)\nlistening on \S+:(\d+)\n"
        ports = eventually(lambda: re.search(banner, log.read_text()), "the node to listen")
        self.http, self.address = (("127.0.0.1", int(port)) for port in ports.groups())

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0

    def connect(self, opening=GREETING, address=None):
        connection = Connection(address or self.address, opening)
        return self._stack.enter_context(contextlib.closing(connection))

    def is_serving(self):
        with contextlib.suppress(OSError), socket.create_connection(self.address) as probe:
            probe.sendall(GREETING + IS_FORMATTED)
            return bool(probe.recv(1))
        return False

    def get(self, target, method="GET", **headers):
        with contextlib.closing(http.client.HTTPConnection(*self.http, PATIENCE)) as connection:
            connection.request(method, target, headers=headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()


@pytest.fixture
def stack():
    with contextlib.ExitStack() as exits:
        yield exits


@pytest.fixture
def node(tmp_path, stack):
    return Node(tmp_path / "node", stack)


def test_nodes_share_a_host_and_name_their_own_http_ports(tmp_path, stack):
    for name in "ab":
        node = Node(tmp_path / name, stack)
        connection = node.connect()
        connection.call("format", nsInfo=NAMESPACE)
        state = connection.call("getJournalState")
        assert (state.httpPort, state.fromURL) == (node.http[1], f"http://127.0.0.1:{node.http[1]}")


def test_wrong_usage_is_explained(tmp_path, node):
    def error(*flags, status=2):
        return Cli(tmp_path).error("journal", "--data", "other", *flags, status=status)

    assert "--data" in Cli(tmp_path).error("journal", status=2)
    assert "--insecure" in error("--listen", "0.0.0.0:0")
    assert "--insecure" in error("--listen", "127.0.0.1:0", "--http", "0.0.0.0:0")
    assert "not an IP address or range" in error("--listen", "127.0.0.1:0", "--allow", "a")
    assert "qjournal://" in error("--listen", "127.0.0.1:0", "--peers", "a;b;c")
    taken = f"127.0.0.1:{node.address[1]}"
    assert f"--listen: cannot listen on {taken}" in error("--listen", taken, status=1)
    assert not (tmp_path / "other").exists()


def test_only_allowed_addresses_reach_either_port(tmp_path, stack):
    # The resolver reads 127.1 as 127.0.0.1, but the node takes it for a name, which may be any.
    flags = ["--http", "127.1:0", "--allow", "127.0.0.9", "--allow", "127.0.1.0/24"]
    node = Node(tmp_path / "node", stack, *flags)

    def answered(address, request, source):
        with socket.create_connection(address, PATIENCE, (source, 0)) as connection:
            with contextlib.suppress(ConnectionError):
                connection.sendall(request)
                return bool(connection.recv(1))
            return False

    sources = ["127.0.0.1", "127.0.0.2", "127.0.0.9", "127.0.1.200", "127.0.2.1"]
    for port in [(node.address, GREETING + IS_FORMATTED), (node.http, b"GET / HTTP/1.1\r\n\r\n")]:
        assert [each for each in sources if answered(*port, each)] == ["127.0.0.9", "127.0.1.200"]
    assert "--allow does not list it" in node.log.read_text()


def test_web_pages_get_no_segments(tmp_path, stack):
    def status(node, **headers):
        return node.get("/getJournal?jid=j&segmentTxId=1", **headers)[0]

    local = Node(tmp_path / "local", stack, "--http-host", "node-a")
    beyond = Node(tmp_path / "beyond", stack, "--http", "127.1:0", "--allow", "127.0.0.1")
    for node in (local, beyond):
        node.connect().write_segment([record(1, b"")])
        assert status(node, Host="node-a:8480") == status(node, Host="localhost") == 200
        assert status(node, Origin="https://other.example") == 403
        assert status(node, **{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}) == 403
        assert status(node, Host="other.example", **{"Accept-Language": "en"}) == 403
    assert status(local, Host="other.example") == 403


def test_a_client_that_offers_sasl_is_told_to_do_without(node):
    connection = node.connect(b"hrpc\x09\x00\xdf" + frame(-33, b"\x10\x01"))
    header, rest = connection.reply()
    assert (header.callId, header.status, rest) == (2**32 - 33, SUCCESS, b"\x02\x10\x00")
    connection.socket.sendall(CONTEXT)
    assert not connection.call("isFormatted").isFormatted


def test_pings_are_skipped_and_frames_may_come_a_byte_at_a_time(node):
    connection = node.connect(b"")
    connection.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in GREETING + frame(-4) + IS_FORMATTED:
        connection.socket.sendall(bytes([byte]))
    header, rest = connection.reply()
    assert (header.callId, header.status, rest) == (5, SUCCESS, b"\x02\x08\x00")


def test_a_bad_call_fails_alone(node):
    connection = node.connect()
    for call, detail, exception in [
        (call_frame("mkdirs"), 2, b"RpcNoSuchMethodException"),
        (call_frame("getEditLogManifestFromJournal"), 2, b"RpcNoSuchMethodException"),
        (call_frame("isFormatted", protocol=b"\xffOther"), 3, b"RpcNoSuchProtocolException"),
        (call_frame("isFormatted", version=2), 6, b"VersionMismatch"),
        (call_frame("getJournalState", b"\x0a\x03\x0a\x01j"), 1, b"JournalNotFormattedException"),
        (call_frame("journal", b"\xff"), 1, b"Exception"),
    ]:
        connection.socket.sendall(call)
        header, rest = connection.reply()
        assert (header.callId, header.status, header.errorDetail, rest) == (5, ERROR, detail, b"")
        assert header.exceptionClassName.endswith(exception)
    assert not connection.call("isFormatted").isFormatted


def test_bad_framing_is_named_and_ends_the_connection(node):
    for opening, detail in [
        (b"hrpc\x08\x00\x00", 14),
        (b"SSH-2.0-client\r\n", 14),
        (b"hrpc\x09\x00\x01", 12),
        (PREAMBLE + IS_FORMATTED, 12),
        (b"hrpc\x09\x00\xdf" + CONTEXT, 12),
        (GREETING + CONTEXT, 12),
        (GREETING + frame(-2), 12),
        (GREETING + frame(1, kind=1), 12),
        (PREAMBLE + struct.pack(">I", 2**24), 12),
        (GREETING + struct.pack(">I", 2**27 + 1), 12),
        (GREETING + struct.pack(">i", -2), 12),
        (PREAMBLE + frame(-3, b"\xff"), 13),
        (GREETING + bytes(4), 13),
        (GREETING + b"\0\0\0\2\x7f\x08", 13),
        (GREETING + frame(1), 13),
        (GREETING + frame(1, b"", b"", b"more"), 13),
    ]:
        connection = node.connect(opening)
        header, _ = connection.reply()
        assert (header.status, header.errorDetail) == (FATAL, detail), opening
        assert connection.input.read() == b""
    assert b"speaks Hadoop IPC" in node.connect(b"GET / HTTP/1.1\r\n\r\n").input.read()
    assert node.is_serving()


def test_damaged_frames_do_no_harm(node):
    chance = random.Random(1)
    for _ in range(500):
        damaged = bytearray(GREETING + IS_FORMATTED)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        with contextlib.closing(Connection(node.address, damaged)) as connection:
            connection.socket.shutdown(socket.SHUT_WR)
            connection.input.read()
    assert node.is_serving()


def test_connections_are_bounded_and_come_free_again(node):
    held = [node.connect() for _ in range(512)]
    assert not node.is_serving()
    assert not held[-1].call("isFormatted").isFormatted
    held[0].close()
    eventually(node.is_serving, "room for a connection")


def test_large_frames_that_never_arrive_hold_up_no_small_call(node):
    for _ in range(4):
        node.connect(GREETING + struct.pack(">I", 2**27) + b"x")
    node.connect().write_segment([record(1, b"small")])
    node.stop()


def test_a_stalled_recovery_holds_up_neither_other_calls_nor_a_stop(node):
    connection = node.connect()
    connection.write_segment([record(1, b"")])
    with socket.create_server(("127.0.0.1", 0)) as source:
        source.settimeout(PATIENCE)
        state = {"startTxId": 1, "endTxId": 2, "isInProgress": True}
        url = f"http://127.0.0.1:{source.getsockname()[1]}/getJournal?jid=j&segmentTxId=1"
        connection.send("acceptRecovery", stateToAccept=state, fromURL=url)
        with source.accept()[0]:
            assert node.connect().call("getJournalState").lastPromisedEpoch == 1
            node.stop()


def test_a_segment_is_served_whole(node):
    records = [record(1, b""), record(2, random.Random(1).randbytes(5 << 20)), record(3, b"end")]
    expected = SEGMENT_HEADER + b"".join(records)
    connection = node.connect()
    connection.write_segment(records)
    target = "/getJournal?jid=j&segmentTxId=1&storageInfo=-67%3A7%3A0%3Aa%3A+b"

    status, headers, body = node.get(target)
    assert (status, headers["X-Image-Edits-Name"]) == (200, f"edits_inprogress_{1:019}")
    assert body.startswith(expected) and not body[len(expected) :].strip(b"\xff")
    assert node.get(target + "&inProgressOk=false")[0] == 404

    connection.call("finalizeLogSegment", startTxId=1, endTxId=3)
    status, headers, body = node.get(target + "&inProgressOk=false")
    assert (status, int(headers["Content-Length"])) == (200, len(expected))
    assert headers["Content-Disposition"] == f"attachment; filename=edits_{1:019}-{3:019}"
    assert body == expected

    head = f"HEAD {target} HTTP/1.1\r\n\r\n".encode()
    both = node.connect(head + b"GET / HTTP/1.0\r\n\r\n", node.http).input.read()
    assert re.match(rb"(?s)HTTP/1.1 200 .*Length: %d.*\r\n\r\nHTTP/1.1 404 " % len(expected), both)
    assert len(both) < 1000


def test_bad_http_requests_are_refused(node):
    node.connect().write_segment([record(1, b"")])
    for query, status in [
        ("jid=j&segmentTxId=1", 200),
        ("jid=j&segmentTxId=2", 404),
        ("jid=other&segmentTxId=1", 404),
        ("jid=j&segmentTxId=1&storageInfo=0:8:0:a:%20b", 403),
        ("jid=j&segmentTxId=1&storageInfo=0:7:0:other", 403),
        ("jid=j&segmentTxId=1&storageInfo=0:7", 400),
        ("jid=j&segmentTxId=1x", 400),
        ("jid=j&segmentTxId=%", 400),
        ("segmentTxId=1", 400),
    ]:
        assert node.get(f"/getJournal?{query}")[0] == status, query
    for name in ["..%2Fdata%2Fj", "j%00"]:
        assert node.get(f"/getJournal?jid={name}&segmentTxId=1")[0] in (400, 404)
    assert node.get("/getJournal", "DELETE")[0] == 405
    for request, status in [
        (GREETING, b"400"),
        (b"GET /" + b"x" * 100_000, b"431"),
        (b"POST / HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n", b"413"),
    ]:
        assert node.connect(request, node.http).input.read().split()[1] == status
    assert "other" not in [path.name for path in node.data.iterdir()]
