"""The bytes on the port of --meta, good and bad, and who may send them."""

import contextlib
import random
import socket
import struct

import pytest
from duplication.meta import (
    FAST,
    I32,
    STRING,
    Meta,
    encode,
    framed,
    framed_v1,
    message,
    opening,
)
from duplication.sites import World
from harness.ports import Ports
from harness.server import Server, run_varve

QUERY = "QUERY_DUPLICATION"
GOOD = message(QUERY, app="db")


@pytest.fixture(scope="module")
def east(tmp_path_factory):
    with World(tmp_path_factory.mktemp("meta")) as world:
        yield world.site("east").create("db")


def test_a_query_and_a_modify_reply_are_byte_for_byte_what_libthrift_encodes(east):
    query = b"".join(
        [
            bytes.fromhex("80010001 00000018") + b"RPC_CM_QUERY_DUPLICATION",
            bytes.fromhex("00000001 0c0001 0b0001 00000002") + b"db\0\0",
        ]
    )
    assert query == GOOD and len(query) == 50
    with east.meta() as meta:
        meta.socket.sendall(framed(query))
        appid = meta.response(QUERY)["appid"]
        dupid = meta.add(app="db")["dupid"]
        meta.socket.sendall(
            framed(message("MODIFY_DUPLICATION", app="db", dupid=dupid, fail_mode=FAST))
        )
        assert meta.frame() == b"".join(
            [
                bytes.fromhex("00000050 00000006") + b"ERR_OK",
                bytes.fromhex("80010002 0000001d") + b"RPC_CM_MODIFY_DUPLICATION_ACK",
                bytes.fromhex("00000001 0c0000 0c0001 00000006") + b"ERR_OK",
                bytes.fromhex(f"080002 {appid:08x} 00 00"),
            ]
        )


def test_both_headers_share_a_connection_however_the_bytes_are_cut(east):
    requests = [
        framed(message(QUERY, 7, app="db")),
        framed_v1(message(QUERY, -8, app="db")),
        framed(message(QUERY, 9, field=0, app="db")),
        framed_v1(message(QUERY, 10, app="db", unheard_of=[{"text": "skipped"}])),
    ]
    stream = b"".join(requests)
    with east.meta() as meta:
        meta.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for size in (len(stream), 1, 13):
            for start in range(0, len(stream), size):
                meta.socket.sendall(stream[start : start + size])
            assert [meta.response(QUERY, n)["err"] for n in (7, -8, 9, 10)] == ["ERR_OK"] * 4


def test_an_unknown_call_is_refused_in_the_envelope_and_the_connection_stays(east):
    with east.meta() as meta:
        meta.socket.sendall(framed(opening("DROP_APP", 5) + b"\x0c\0\1\0\0"))
        assert meta.frame()[4:] == b"".join(
            [
                encode(STRING, "ERR_HANDLER_NOT_FOUND") + bytes.fromhex("80010002"),
                encode(STRING, "RPC_CM_DROP_APP_ACK") + encode(I32, 5),
            ]
        )
        assert meta.query("db")["err"] == "ERR_OK"


def patched(data, offset, number):
    return data[:offset] + struct.pack(">I", number) + data[offset + 4 :]


def with_fields(name, fields):
    return framed(opening(name) + bytes.fromhex("0c0001" + fields + "0000"))


BAD_FRAMES = {
    "native header": b"RDSN" + framed(GOOD)[4:],
    "http": b"GET / HTTP/1.1\r\n\r\n",
    "version": patched(framed(GOOD), 4, 2),
    "header length": patched(framed(GOOD), 8, 40),
    "huge body": patched(framed(GOOD), 16, 2**32 - 1),
    "huge routing": patched(framed_v1(GOOD), 8, 2**31),
    "sizes that wrap": patched(framed_v1(GOOD), 8, 2**32 - len(GOOD)),
    "empty body": framed(b""),
    "cut body": framed(GOOD[:-5]),
    "a reply": framed(patched(GOOD, 0, 0x80010002)),
    "compact protocol": framed(patched(GOOD, 0, 0x82210100)),
    "no request": framed(opening(QUERY) + b"\0"),
    "huge name": framed(patched(GOOD, 4, 2**31 - 1)),
    "huge string": with_fields(QUERY, "0b0001 7fffffff"),
    "negative string": with_fields(QUERY, "0b0001 ffffffff"),
    "huge list": with_fields("QUERY_PARTITION_CONFIG_BY_INDEX", "0f0002 0c 7fffffff"),
    "huge map": with_fields("DUPLICATION_SYNC", "0d0002 0c0f 7fffffff"),
    "unknown type": with_fields(QUERY, "7f0063"),
    "deep structs": with_fields(QUERY, "0c0063" * 50_000 + "00" * 50_000),
    "deep lists": with_fields(QUERY, "0f0063" + "0f00000001" * 40_000 + "0800000000"),
}


@pytest.mark.parametrize("kind", BAD_FRAMES)
def test_a_bad_frame_closes_only_its_connection(east, kind):
    with east.meta() as bystander, east.meta() as meta:
        meta.socket.sendall(BAD_FRAMES[kind])
        assert meta.frame() == b""
        assert bystander.query("db")["err"] == "ERR_OK"


def test_damaged_frames_do_no_harm(east):
    chance = random.Random(1)
    confirm = {5: [{"dupid": 1, "decree": 2, "prepared": True}]}
    frames = [
        framed(message("DUPLICATION_SYNC", node=1, confirm=confirm)),
        framed_v1(message("ADD_DUPLICATION", app="none", remote="west", checkpoint=False)),
        framed(message("MODIFY_DUPLICATION", app="db", dupid=1, status=3, fail_mode=1)),
    ]
    answered = []
    for _ in range(400):
        damaged = bytearray(chance.choice(frames))
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        with east.meta() as meta:
            meta.socket.sendall(damaged)
            meta.socket.shutdown(socket.SHUT_WR)
            answered.append(bool(meta.frame()))
    assert True in answered and False in answered
    with east.meta() as meta:
        assert meta.query("db")["err"] == "ERR_OK"


def test_a_client_that_stalls_within_a_frame_holds_up_nobody(world_of_one):
    server, address = world_of_one()
    with Meta(address) as stalled, Meta(address) as meta:
        stalled.socket.sendall(framed(GOOD)[:60])
        assert meta.query()["err"] == "ERR_APP_NOT_EXIST"
        server.stop()


@pytest.fixture
def world_of_one(tmp_path):
    """A function that starts a server with --meta and more flags, and gives it and that address."""
    with contextlib.ExitStack() as ending:
        address = ending.enter_context(contextlib.closing(Ports())).address()

        def start(*flags):
            server = Server(tmp_path, "--cluster-name", "east", "--meta", address, *flags)
            return ending.enter_context(server), address

        yield start


def test_the_allow_list_admits_only_its_addresses(world_of_one):
    allowed = ["127.0.0.9", "127.0.1.16/28", "::1/128"]
    server, address = world_of_one(*(f"--meta-allow={each}" for each in allowed))

    def admitted(source):
        with Meta(address, source) as meta:
            meta.socket.sendall(framed(GOOD))
            return bool(meta.frame())

    sources = ["127.0.0.1", "127.0.0.8", "127.0.0.9"] + [f"127.0.1.{n}" for n in (15, 16, 31, 32)]
    assert list(filter(admitted, sources)) == ["127.0.0.9", "127.0.1.16", "127.0.1.31"]
    assert "--meta-allow does not list it" in server.log()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--meta", "0.0.0.0:0"], "--meta-allow"),
        (["--meta", "127.0.0.1:0", "--meta-allow", "127.0.0.1/33"], "not an IP address or range"),
        (["--meta", "127.0.0.1:0", "--meta-allow", "127.0.0.1/"], "not an IP address or range"),
        (["--meta", "127.0.0.1:0", "--meta-allow", "localhost"], "not an IP address or range"),
        (["--meta-allow", "127.0.0.1"], "add --meta"),
    ],
)
def test_unsafe_or_malformed_options_are_wrong_usage(tmp_path, flags, complaint):
    where = ["--data", tmp_path / "data", "--listen", "127.0.0.1:0", "--cluster-name", "east"]
    done = run_varve("serve", *where, *flags)
    assert done.returncode == 2 and complaint in done.stderr


def test_a_taken_port_is_named(tmp_path, east):
    where = ["--data", tmp_path / "data", "--listen", "127.0.0.1:0", "--cluster-name", "east"]
    done = run_varve("serve", *where, "--meta", east.server.meta)
    assert done.returncode == 1 and f"--meta: cannot listen on {east.server.meta}" in done.stderr
