"""HTTP routes, and the JSON that they take and give.

The tests of the HTTP API hold the server to proto/openapi.json, so that file stands for it here.
"""

import json
import re

# The data of the feed's events, and of every refusal. No route's own entry leads to the former.
ANSWERS = ("Transaction", "Heartbeat", "Error")


class OpenApi:
    def __init__(self, text):
        self._spec = json.loads(text)

    def lines(self):
        for path, item in self._spec["paths"].items():
            for method, operation in item.items():
                if method != "parameters":
                    shared = item.get("parameters", [])
                    yield from self._operation(f"{method.upper()} {path}", operation, shared)
        for name in ANSWERS:
            yield from self._given(f"{name} ", self._spec["components"]["schemas"][name])

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        _, _, section, name = node["$ref"].split("/")
        return self._resolved(self._spec["components"][section][name])

    def _operation(self, route, operation, shared):
        yield route
        parameters = [self._resolved(p) for p in shared + operation.get("parameters", [])]
        yield f"{route} needs {sorted(p['name'] for p in parameters if p.get('required'))}"
        for parameter in parameters:
            place = f"{route} {parameter['in']} {parameter['name']}"
            yield from self._taken(place, parameter["schema"])
        for kind, body in operation.get("requestBody", {}).get("content", {}).items():
            yield f"{route} takes {kind}"
            if "schema" in body:
                yield from self._taken(f"{route} takes $", body["schema"])
        for status, response in operation["responses"].items():
            for kind, body in response.get("content", {}).items():
                yield f"{route} gives {status} {kind}"
                if "schema" in body:
                    yield from self._given(f"{route} gives {status} $", body["schema"])

    def _taken(self, place, schema):
        """A request may come to take more types, but not to need more members."""
        schema = self._resolved(schema)
        yield from (f"{place}: {kind}" for kind in _types(schema))
        yield from (f"{place} = {json.dumps(value)}" for value in schema.get("enum", []))
        if "properties" in schema:
            yield f"{place} needs {sorted(schema.get('required', []))}"
        for step, part in _parts(schema):
            yield from self._taken(place + step, part)

    def _given(self, place, schema):
        """An answer may come to have more members, but not more types."""
        schema = self._resolved(schema)
        yield f"{place}: {' or '.join(_types(schema))}"
        yield from (f"{place} = {json.dumps(value)}" for value in schema.get("enum", []))
        yield from (f"{place}.{name} always" for name in schema.get("required", []))
        for step, part in _parts(schema):
            yield from self._given(place + step, part)


def _types(schema):
    kinds = schema.get("type", "any")
    return [kinds] if isinstance(kinds, str) else sorted(kinds)


def _parts(schema):
    parts = {f".{name}": part for name, part in schema.get("properties", {}).items()}
    parts |= {f"[{place}]": part for place, part in enumerate(schema.get("prefixItems", []))}
    parts |= {"[]": schema.get("items"), ".*": schema.get("additionalProperties")}
    return [(step, part) for step, part in parts.items() if isinstance(part, dict)]


def http(root):
    yield from OpenApi((root / "proto/openapi.json").read_text()).lines()
    # The routes of other projects' protocols, which that file leaves out.
    for path in (root / "src/net/http").rglob("*.cc"):
        for route in re.findall(r'"(/(?:api/\w+|ws|getJournal))"', path.read_text()):
            yield f"GET {route}"
