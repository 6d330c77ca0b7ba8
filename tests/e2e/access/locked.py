"""Calls with a token, on messages that are built from what the server's reflection says."""

import contextlib
import functools
import http.client
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from harness.cli import Cli
from harness.client import compile_proto
from harness.server import PATIENCE, ROOT

KEY = secrets.token_hex(32)
WRONG = "varve_" + secrets.token_hex(32)
STAMPS = "[:find ?tx ?token :where [?tx :varve/token ?token]]"
T_MASK = (1 << 42) - 1


def key_file(folder, *keys):
    path = folder / f"{secrets.token_hex(4)}.key"
    path.write_text("".join(f"{key}\n" for key in keys or [KEY]))
    path.chmod(0o600)
    return path


def as_holder(cli, token):
    """The same commands, with this token."""
    copy = Cli(cli.folder, *cli.options)
    copy.env = cli.env | {"VARVE_TOKEN": token}
    return copy


def new_token(cli, name, *grants):
    return cli.out("token", "create", name, *grants).removesuffix("\n")


def stamps(cli, database="shop"):
    """Each stamped transaction's token, by its t."""
    return {tx & T_MASK: name for tx, name in cli.json("query", database, STAMPS, "--sync")}


def bearer(token):
    return [] if token is None else [("authorization", f"Bearer {token}")]


def encoded_row(**cells):
    """One row of strings, in the layout of docs/tables.md. Keywords are spelled ns__name."""

    def sized(text):
        return bytes([len(text)]) + text.encode()

    string = 7
    columns = (
        sized(k.replace("__", "/")) + bytes([1, string]) + sized(v) for k, v in cells.items()
    )
    return bytes([1, 0, len(cells)]) + b"".join(columns)


@functools.cache
def _reflection():
    pool = descriptor_pool.DescriptorPool()
    pool.Add(compile_proto(ROOT / "proto" / "reflection.proto"))
    service = pool.FindServiceByName("grpc.reflection.v1.ServerReflection")
    return service.methods_by_name["ServerReflectionInfo"]


class Rpcs:
    """Every method of the server at `address`, by its path."""

    def __init__(self, address, token=KEY):
        own = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(address, own)
        older = "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        self.methods = {older: _reflection()}
        (listed,) = self.call(older, token, {"list_services": ""})
        names = [service.name for service in listed.list_services_response.service]
        pool = descriptor_pool.DescriptorPool()
        for found in self.call(older, token, *({"file_containing_symbol": n} for n in names)):
            (file,) = found.file_descriptor_response.file_descriptor_proto
            pool.Add(descriptor_pb2.FileDescriptorProto.FromString(file))
        for name in names:
            for method in pool.FindServiceByName(name).methods:
                self.methods[f"{name}/{method.name}"] = method

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def encode(self, path, request):
        if isinstance(request, bytes):
            return request
        kind = message_factory.GetMessageClass(self.methods[path].input_type)
        return kind(**request).SerializeToString()

    def stream(self, path, token, requests):
        response = message_factory.GetMessageClass(self.methods[path].output_type)
        encode = functools.partial(self.encode, path)
        call = self.channel.stream_stream(f"/{path}", encode, response.FromString)
        return call(iter(requests), metadata=bearer(token), timeout=PATIENCE)

    def call(self, path, token, *requests):
        """All its responses."""
        return list(self.stream(path, token, requests or [{}]))

    def create_token(self, name, admin=KEY, **rights):
        """The keywords are read, write and admin_of, each with a list of databases."""
        names = {"read": "RIGHT_READ", "write": "RIGHT_WRITE", "admin_of": "RIGHT_ADMIN"}
        grants = [{"database": db, "right": names[k]} for k, dbs in rights.items() for db in dbs]
        request = {"name": name, "grants": grants}
        return self.call("varve.v1.Tokens/CreateToken", admin, request)[0].secret

    def revoke(self, name, admin=KEY):
        self.call("varve.v1.Tokens/RevokeToken", admin, {"name": name})


def fetch(address, method, target, token, body=None):
    """The status, the body unless that is an endless stream, and the headers."""
    headers = dict(bearer(token))
    if body is not None:
        headers["content-type"] = "application/json"
    with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request(method, target, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        endless = response.headers.get_content_type() == "text/event-stream"
        return response.status, b"" if endless else response.read(), response.headers


@contextlib.contextmanager
def listening_follower():
    """Gives its address, and a queue of the first frame of each stream that a source opens."""
    frames = Queue()

    def ship(requests, _):
        frames.put(next(requests))
        return iter(())

    methods = {"Ship": grpc.stream_stream_rpc_method_handler(ship)}
    service = grpc.method_handlers_generic_handler("varve.v1.Shipping", methods)
    server = grpc.server(ThreadPoolExecutor(4), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}", frames
    finally:
        server.stop(0).wait()
