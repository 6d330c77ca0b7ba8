"""EDN as Python values, written apart from the server's reader so that each checks the other.

A vector is a list, a map is a dict, and a keyword or symbol is a string that shows its spelling,
so results compare with plain literals. Where types matter (25 is not 25.0), compare `show`.
"""

import json
import re
from typing import NamedTuple


class Keyword(str):
    """With its colon."""


class Symbol(str):
    pass


class Vector(list):
    def __hash__(self):
        return hash(show(self))


class List(Vector):
    pass


class Set(Vector):
    pass


class Tagged(NamedTuple):
    tag: str
    form: object


_TOKEN = re.compile(r'[\s,]+|;[^\n]*|("(?:[^"\\]|\\.)*"|#\{|[][(){}]|[^][(){}\s,;"]+)')
_WORDS = {"nil": None, "true": True, "false": False}
_CLOSERS = {"[": "]", "(": ")", "{": "}", "#{": "}"}


def to_map(items):
    return dict(zip(items[::2], items[1::2], strict=True))


def read_all(text):
    tokens = (token for token in _TOKEN.findall(text) if token)
    return [_form(token, tokens) for token in tokens]


def read(text):
    (form,) = read_all(text)
    return form


def _form(token, rest):
    if token in _CLOSERS:
        items = [_form(item, rest) for item in iter(rest.__next__, _CLOSERS[token])]
        return {"[": Vector, "(": List, "{": to_map, "#{": Set}[token](items)
    if token.startswith('"'):
        return json.loads(token, strict=False)
    if token.startswith("##"):
        return float(token[2:])
    if token.startswith("#"):
        return Tagged(token[1:], _form(next(rest), rest))
    if re.match(r"[-+]?\d", token):
        return float(token) if re.search("[.eE]", token) else int(token)
    if token in _WORDS:
        return _WORDS[token]
    return Keyword(token) if token.startswith(":") else Symbol(token)


def show(form):
    """Text that two forms share only if they are the same, types included."""
    match form:
        case Keyword() | Symbol():
            return str(form)
        case Tagged(tag, inner):
            return f"#{tag} {show(inner)}"
        case dict():
            return "{" + ", ".join(sorted(f"{show(k)} {show(v)}" for k, v in form.items())) + "}"
        case Set():
            return "#{" + " ".join(sorted(map(show, form))) + "}"
        case List():
            return "(" + " ".join(map(show, form)) + ")"
        case list():
            return "[" + " ".join(map(show, form)) + "]"
    return "nil" if form is None else json.dumps(form)
