"""An HTTP client that holds every exchange to proto/openapi.json."""

import contextlib
import http.client
import json
import re
from decimal import Decimal
from urllib.parse import urlencode

from harness.server import PATIENCE, ROOT
from openapi_schema_validator import OAS31Validator, oas31_format_checker

SPEC_FILE = ROOT / "proto" / "openapi.json"
SPEC = json.loads(SPEC_FILE.read_text())


def _closed(node):
    """The file lets answers gain members later. Today's must have none that it does not list."""
    if isinstance(node, list):
        return [_closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    extra = {"additionalProperties": False} if "properties" in node else {}
    return extra | {key: _closed(value) for key, value in node.items()}


COMPONENTS = _closed(SPEC["components"])


def check(value, schema):
    if isinstance(schema, str):
        schema = {"$ref": f"#/components/schemas/{schema}"}
    whole = schema | {"components": COMPONENTS}
    OAS31Validator(whole, format_checker=oas31_format_checker).validate(value)


def resolved(node):
    if "$ref" not in node:
        return node
    kind, name = node["$ref"].split("/")[2:]
    return SPEC["components"][kind][name]


def operation_of(method, path):
    for template, item in SPEC["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            return item[method.lower()]
    raise AssertionError(f"the file has no {path}")


class Refused(Exception):
    def __init__(self, status, error):
        super().__init__(f"{status} {error['code']}: {error['message']}")
        self.status = status
        self.error = error


class Api:
    """Calls one server. A path is one of the file, or else lies below the database."""

    def __init__(self, server, database="lakes", token=None):
        self.server = server
        self.root = f"/v1/databases/{database}"
        self.token = token

    @contextlib.contextmanager
    def open(self, method, path, data=None, headers=None, **parameters):
        target = self._whole(path) + ("?" + urlencode(parameters) if parameters else "")
        token = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = http.client.HTTPConnection(self.server.http, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request(method, target, data, token | (headers or {}))
            with connection.getresponse() as response:
                yield response

    def call(self, method, path, body=None, *, key=None, **parameters):
        """`body` is sent as JSON, or as it is if it is bytes. Fractions come back as Decimals."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        if key is not None:
            headers["Idempotency-Key"] = key
        with self.open(method, path, data, headers, **parameters) as response:
            text = response.read()
        self.status = response.status
        operation = operation_of(method, self._whole(path))
        responses = operation["responses"]
        described = resolved(responses.get(str(response.status), responses["default"]))
        kind = response.getheader("Content-Type").partition(";")[0]
        check(json.loads(text), described["content"][kind]["schema"])
        if response.status >= 400:
            raise Refused(response.status, json.loads(text)["error"])
        assert set(parameters) <= {resolved(p)["name"] for p in operation.get("parameters", [])}
        if data is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            check(json.loads(data), schema)
        return json.loads(text, parse_float=Decimal)

    def refusal(self, *args, **keywords):
        """The status, the code and the message of a call that must be refused."""
        try:
            answer = self.call(*args, **keywords)
        except Refused as refused:
            return f"{refused.status} {refused.error['code']}: {refused.error['message']}"
        raise AssertionError(f"it was answered: {answer}")

    def edn(self, method, path, text=None, **parameters):
        headers = {"Content-Type": "application/edn", "Accept": "application/edn"}
        with self.open(method, path, text and text.encode(), headers, **parameters) as response:
            assert response.getheader("Content-Type").startswith("application/edn")
            return response.status, response.read().decode().strip()

    def transact(self, *forms, **keywords):
        return self.call("POST", "/transact", list(forms), **keywords)

    def query(self, query, *args, **members):
        return self.call("POST", "/query", {"query": query, "args": args} | members)["result"]

    def pull(self, entity, pattern=None, values="plain"):
        body = {"entity": entity} | ({"pattern": pattern} if pattern else {})
        return self.call("POST", "/pull", body, values=values)["result"]

    def row(self, table, key, **parameters):
        return self.call("GET", f"/tables/{table}/rows/{key}", **parameters)["row"]

    @contextlib.contextmanager
    def feed(self, last_id=None, **parameters):
        """Gives an iterator of (event, id, data)."""
        headers = {"Last-Event-ID": last_id} if last_id else {}
        with self.open("GET", "/transactions", headers=headers, **parameters) as response:
            if response.status != 200:
                raise Refused(response.status, json.load(response)["error"])
            assert response.getheader("Content-Type") == "text/event-stream"
            yield _events(response)

    def _whole(self, path):
        return path if path in SPEC["paths"] else self.root + path


EVENT_SCHEMAS = {
    "transaction": "Transaction",
    "heartbeat": "Heartbeat",
    "end": "Heartbeat",
    "failure": "Error",
}


def _events(response):
    fields = {}
    for line in response:
        if line != b"\n":
            name, value = line.decode().removesuffix("\n").split(": ", 1)
            assert name not in fields
            fields[name] = value
            continue
        data = json.loads(fields["data"])
        check(data, EVENT_SCHEMAS[fields["event"]])
        yield fields["event"], fields.get("id"), data
        fields = {}
    assert not fields, "the stream ended within an event"
