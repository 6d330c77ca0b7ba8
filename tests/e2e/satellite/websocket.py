"""A WebSocket client that shows every frame, and sends whatever it is told to."""

import base64
import hashlib
import http.client
import os
import socket
import struct

from harness.server import PATIENCE

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
ACCEPT_SALT = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Refused(Exception):
    def __init__(self, status, text):
        super().__init__(status, text)
        self.status, self.text = status, text


class Closed(Exception):
    """`code` is None if the connection ended with no close frame."""

    def __init__(self, code=None, reason=""):
        super().__init__(code, reason)
        self.code, self.reason = code, reason


def connect(address, receive_buffer=None):
    host, port = address.rsplit(":", 1)
    connection = socket.socket()
    connection.settimeout(PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.connect((host, int(port)))
    return connection


def frame(opcode, payload=b"", *, last=True, masked=True, announced=None):
    size = len(payload) if announced is None else announced
    flag = 0x80 * masked
    head = bytes([0x80 * last | opcode])
    if size < 126:
        head += bytes([flag | size])
    else:
        head += struct.pack("!BH" if size < 65536 else "!BQ", flag | 126 + (size >= 65536), size)
    if not masked:
        return head + payload
    key = os.urandom(4)
    pad = (key * (len(payload) // 4 + 1))[: len(payload)]
    return head + key + (int.from_bytes(payload) ^ int.from_bytes(pad)).to_bytes(len(payload))


class WebSocket:
    """Making one sends the handshake, and `opened` reads the answer. None leaves a header out."""

    def __init__(self, address, *, path="/ws", headers=None, receive_buffer=None, tls=None):
        self._key = base64.b64encode(os.urandom(16))
        fields = {
            "Host": address,
            "Connection": "keep-alive, Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": self._key.decode(),
            "Sec-WebSocket-Protocol": "electric.0.12",
            "Sec-WebSocket-Extensions": "permessage-deflate",
        } | (headers or {})
        lines = [f"{name}: {value}" for name, value in fields.items() if value is not None]
        self.socket = connect(address, receive_buffer)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=address.rsplit(":", 1)[0])
        self.socket.sendall("\r\n".join([f"GET {path} HTTP/1.1", *lines, "", ""]).encode())
        self._input = self.socket.makefile("rb")
        self.subprotocol = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop()

    def opened(self):
        status = int(self._input.readline().split()[1])
        headers = http.client.parse_headers(self._input)
        if status != 101:
            with self:
                raise Refused(status, self._input.read().decode())
        proof = base64.b64encode(hashlib.sha1(self._key + ACCEPT_SALT).digest()).decode()
        assert headers["Sec-WebSocket-Accept"] == proof
        assert "Sec-WebSocket-Extensions" not in headers
        self.subprotocol = headers["Sec-WebSocket-Protocol"]
        return self

    def drop(self):
        """Ends the connection with no close frame."""
        self._input.close()
        self.socket.close()

    def send(self, payload, opcode=BINARY, **options):
        self.socket.sendall(frame(opcode, payload, **options))

    def next_frame(self):
        first, size = self._exactly(2)
        assert first & 0xF0 == 0x80 and size < 0x80
        if size >= 126:
            size = int.from_bytes(self._exactly(2 if size == 126 else 8))
        return first & 0x0F, self._exactly(size)

    def receive(self):
        """The next message. Pings are answered, and a close frame is raised as Closed."""
        while True:
            opcode, payload = self.next_frame()
            if opcode == BINARY:
                return payload
            if opcode == CLOSE:
                self.drop()
                raise Closed(int.from_bytes(payload[:2]), payload[2:].decode())
            assert opcode == PING
            try:
                self.send(payload, PONG)
            except ConnectionError:
                continue  # what was sent before the end can still be read

    def end(self):
        """Skips messages until the server closes, and tells how it did."""
        try:
            while True:
                self.receive()
        except Closed as closed:
            return closed

    def _exactly(self, size):
        try:
            data = self._input.read(size)
        except ConnectionResetError:
            data = b""
        if len(data) < size:
            raise Closed
        return data
