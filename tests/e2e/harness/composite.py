"""Corium's composite encoding, written from its description in docs/protocol.md."""

import io
import struct
import uuid
from typing import NamedTuple

from harness.edn import Keyword, List, Set, Symbol, Tagged, Vector, to_map

SIGN_BIT = 1 << 63
ALL_BITS = (1 << 64) - 1
TX = 1 << 42  # transaction t is entity TX + t
TYPES = ["boolean", "long", "double", "instant", "uuid", "keyword", "string", "bytes", "ref"]


class Datom(NamedTuple):
    e: int
    a: int
    v: object
    t: int
    added: bool


class Attribute(NamedTuple):
    id: int
    type: str
    many: int
    unique: int
    flags: int


def varint(n):
    out = bytearray()
    while n >= 0x80:
        out.append(n & 0x7F | 0x80)
        n >>= 7
    return bytes([*out, n])


def encode(form):
    slots = {}

    def text(s):
        if s in slots:
            return varint(slots[s])
        slots[s] = len(slots) + 1
        return b"\0" + varint(len(s.encode())) + s.encode()

    def one(form):
        match form:
            case None:
                return b"\0"
            case bool():
                return bytes([0x10, form])
            case int():
                return b"\x20" + varint((form << 1) ^ (form >> 63))
            case float():
                bits = int.from_bytes(struct.pack(">d", form))
                return b"\x30" + (bits ^ (ALL_BITS if bits & SIGN_BIT else SIGN_BIT)).to_bytes(8)
            case Keyword():
                return b"\x61" + text(form[1:])
            case str():
                return (b"\xa5" if isinstance(form, Symbol) else b"\x71") + text(form)
            case Tagged(tag, inner):
                return b"\xa4" + text(tag) + one(inner)
            case dict():
                return b"\xa2" + varint(len(form)) + b"".join(one(k) + one(form[k]) for k in form)
        tag = {List: b"\xa0", Set: b"\xa3"}.get(type(form), b"\xa1")
        return tag + varint(len(form)) + b"".join(map(one, form))

    return one(form)


class _Reader:
    def __init__(self, field):
        self._input = io.BytesIO(field)
        self._texts = []
        shared = {
            0x10: lambda: self.byte() != 0,
            0x20: self.signed,
            0x30: self.double,
            0x61: lambda: Keyword(":" + self.text()),
            0x71: self.text,
        }
        self._forms = shared | {
            0x00: lambda: None,
            0xA0: lambda: List(self.counted(self.form)),
            0xA1: lambda: Vector(self.counted(self.form)),
            0xA2: lambda: to_map([self.form() for _ in range(2 * self.varint())]),
            0xA3: lambda: Set(self.counted(self.form)),
            0xA4: lambda: Tagged(self.text(), self.form()),
            0xA5: lambda: Symbol(self.text()),
        }
        self._values = shared | {
            0x40: lambda: Tagged("inst", self.signed()),
            0x50: lambda: uuid.UUID(bytes=self.take(16)),
            0x81: lambda: self.take(self.varint()),
            0x90: lambda: Tagged("eid", self.varint()),
        }

    def take(self, size):
        taken = self._input.read(size)
        assert len(taken) == size, "the field is cut short"
        return taken

    def byte(self):
        return self.take(1)[0]

    def varint(self):
        byte = self.byte()
        return byte if byte < 0x80 else byte & 0x7F | self.varint() << 7

    def signed(self):
        n = self.varint()
        return (n >> 1) ^ -(n & 1)

    def double(self):
        bits = int.from_bytes(self.take(8))
        bits ^= SIGN_BIT if bits & SIGN_BIT else ALL_BITS
        return struct.unpack(">d", bits.to_bytes(8))[0]

    def text(self):
        if slot := self.varint():
            return self._texts[slot - 1]
        self._texts.append(self.take(self.varint()).decode())
        return self._texts[-1]

    def counted(self, read):
        return [read() for _ in range(self.varint())]

    def form(self):
        return self._forms[self.byte()]()

    def datom(self):
        e, a, tx, added = self.varint(), self.varint(), self.varint(), self.byte()
        return Datom(e, a, self._values[self.byte()](), tx - TX, added != 0)

    def attribute(self):
        return Attribute(self.varint(), TYPES[self.byte()], *self.take(3))

    def whole(self, result):
        assert not self._input.read(), "bytes follow the field's end"
        return result


def decode(field):
    reader = _Reader(field)
    return reader.whole(reader.form())


def decode_datoms(field):
    reader = _Reader(field)
    return reader.whole(reader.counted(reader.datom))


def decode_schema(field):
    """A schema table's attributes, by ident."""
    reader = _Reader(field)
    attributes = reader.counted(reader.attribute)
    idents = {e: ident for ident, e in reader.counted(lambda: (reader.form(), reader.varint()))}
    return reader.whole({idents[attribute.id]: attribute for attribute in attributes})
