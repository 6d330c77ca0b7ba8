"""Varve's HTTP API with Python's standard library.

It makes the database lakes-python, and deletes it at the end.
"""

import json
import os
import time
import uuid
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

# After these, sending the same request again may end otherwise.
PASSING = {"busy", "unavailable", "no_leader", "in_doubt"}
ATTEMPTS = 5


class VarveError(Exception):
    def __init__(self, error: dict[str, str]) -> None:
        super().__init__(error["message"])
        self.code = error["code"]


class Database:
    def __init__(self, name: str) -> None:
        server = os.environ.get("VARVE_URL", "http://127.0.0.1:5133")
        self.url = f"{server}/v1/databases/{quote(name, safe='')}"
        self.headers = {"Content-Type": "application/json"}
        if token := os.environ.get("VARVE_TOKEN"):
            self.headers["Authorization"] = f"Bearer {token}"

    def open(self, method: str, path: str, body: object = None, key: str = "") -> HTTPResponse:
        data = None if body is None else json.dumps(body).encode()
        headers = self.headers | ({"Idempotency-Key": key} if key else {})
        try:
            response: HTTPResponse = urlopen(
                Request(self.url + path, data, headers, method=method), timeout=70
            )
        except HTTPError as refusal:
            with refusal:
                raise VarveError(json.load(refusal)["error"]) from None
        return response

    def call(self, method: str, path: str, body: object = None, key: str = "") -> Any:
        with self.open(method, path, body, key) as response:
            return json.load(response)

    def write(self, method: str, path: str, body: object = None) -> Any:
        """Tries again after a passing failure. Its key makes it commit only once."""
        key = str(uuid.uuid4())
        for attempt in range(ATTEMPTS - 1):
            try:
                return self.call(method, path, body, key)
            except VarveError as error:
                if error.code not in PASSING:
                    raise
            except (OSError, HTTPException):
                pass
            time.sleep(0.1 * 2**attempt)
        return self.call(method, path, body, key)

    def events(self, position: str) -> Iterator[dict[str, str]]:
        with self.open("GET", "/transactions?" + urlencode({"after": position})) as stream:
            fields: dict[str, str] = {}
            for line in stream:
                if line == b"\n":
                    yield fields
                    fields = {}
                elif line.endswith(b"\n"):
                    name, _, value = line.decode().rstrip("\n").partition(": ")
                    fields[name] = value

    def follow(self, position: str) -> Iterator[Any]:
        """Each transaction after a position. It resumes if the stream breaks, as in a restart."""
        while True:
            try:
                for event in self.events(position):
                    if event["event"] == "failure":
                        raise VarveError(json.loads(event["data"])["error"])
                    position = event["id"]
                    if event["event"] == "transaction":
                        yield json.loads(event["data"])
            except VarveError as error:
                if error.code not in PASSING:
                    raise
            except (OSError, HTTPException):
                pass
            time.sleep(1)


def main() -> None:
    db = Database("lakes-python")
    name = {"db/ident": ":lake/name", "db/valueType": ":db.type/string"}
    schema = [
        name | {"db/unique": ":db.unique/identity"},
        {"db/ident": ":lake/depth", "db/valueType": ":db.type/bigdec"},
        {"db/ident": ":lake/surveyed", "db/valueType": ":db.type/instant"},
    ]
    db.call("PUT", "", {"schema": schema})
    start = db.call("GET", "")["position"]

    lakes = [
        {"lake/name": "Alder", "lake/depth": "14.50", "lake/surveyed": "2026-03-01"},
        {"lake/name": "Birch", "lake/depth": "3", "lake/surveyed": "2025-09-12"},
    ]
    first = db.write("POST", "/transact", lakes)["t"]
    last = db.write("PATCH", f"/tables/lake/rows/Alder?expected_basis={first}", {"depth": 15})["t"]
    try:
        db.write("DELETE", f"/tables/lake/rows/Alder?expected_basis={first}")
    except VarveError as error:
        print("refused:", error.code)

    query = {
        "query": """[:find ?name ?depth :in $ ?after
                     :where [?l :lake/surveyed ?day] [(> ?day ?after)]
                            [?l :lake/name ?name] [?l :lake/depth ?depth]]""",
        "args": ["2026-01-01"],
    }
    # min_t makes any server of a cluster show that write.
    print("now:", db.call("POST", "/query", query | {"min_t": last})["result"])
    print("then:", db.call("POST", "/query", query | {"as_of": first})["result"])

    for transaction in db.follow(start):
        depths = [d[2] for d in transaction["datoms"] if d[1] == ":lake/depth" and d[3]]
        print(f"t {transaction['t']}:", *sorted(depths))
        if transaction["t"] == last:
            break
    db.call("DELETE", "")


if __name__ == "__main__":
    main()
