"""One client's calls, each ending as an Operation that says no more than the client can know."""

import math
import time
import uuid
from typing import NamedTuple

import grpc
from harness import edn
from harness.client import Client, message_class
from harness.server import PATIENCE
from harness.shop import write

from faults.history import Operation, Outcome

# Errors that promise that this attempt did nothing.
NOTHING_DONE = {"no_leader", "busy"}
# Errors that also speak for earlier attempts: those had not committed, or the key would have been
# known, and they never will, since no workload's expected value or basis comes round again.
REFUSED = {"conflict", "stale_basis"}
# Errors that faults excuse, and that leave a write's fate open.
NO_ANSWER = {"in_doubt", "unavailable", "timeout", "disconnected", "gave up"}
ATTEMPTS = 6

_RECONNECT_SOON = [(f"grpc.{bound}_reconnect_backoff_ms", 100) for bound in ("initial", "max")]


class Snapshot(NamedTuple):
    rows: list
    basis: int | None  # from Sync
    start: float
    end: float
    server: str

    def seen_as(self, action):
        return Operation(action, Outcome.OK, self.start, self.end, self.server)


class Failure(Exception):
    """`code` is the name of Varve's, or else "disconnected" or "gave up"."""

    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message

    @classmethod
    def from_error(cls, error):
        name = error.DESCRIPTOR.fields_by_name["code"].enum_type.values_by_number[error.code].name
        return cls(name.removeprefix("CODE_").lower(), f"{error.cause}; {error.remedy}")

    @classmethod
    def from_call(cls, call):
        if trailer := dict(call.trailing_metadata() or ()).get("varve-error-bin"):
            return cls.from_error(message_class("varve.v1.Error").FromString(trailer))
        late = call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        return cls("gave up" if late else "disconnected", call.details())


class Session:
    """Asks the first of `servers`, and turns to the others only to repeat a keyed write.

    An error that no fault excuses is raised, and so is waiting out the whole of PATIENCE.
    """

    nothing_done = NOTHING_DONE

    def __init__(self, servers, database, patience=PATIENCE):
        self.server = servers[0]
        self.database = database
        self.repeats = 0  # keyed writes that turned out to have committed already
        self._servers = servers
        self._patience = patience
        self._clients = {server: Client(server.address, *_RECONNECT_SOON) for server in servers}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients.values():
            client.channel.close()

    def sync(self):
        try:
            transactor = self._clients[self.server].transactor
            return transactor.Sync(db=self.database, timeout=self._patience).basis_t
        except grpc.RpcError as call:
            raise Failure.from_call(call) from None

    def read(self, query, *args, sync=True):
        """A Snapshot, or None. Without `sync` it may be of any age, so it starts at -inf."""
        start, process = time.monotonic(), self.server.process
        try:
            basis = self.sync() if sync else None
            rows = self._query(query, args)
        except Failure as failure:
            self._excuse(failure)
            return None
        if self.server.process is not process:
            return None  # a Sync does not bind the process that replaces its server
        start = start if sync else -math.inf
        return Snapshot(rows, basis, start, time.monotonic(), self.server.name)

    def write(self, action, forms, keyed, **fields):
        """A keyed write is sent to each server in turn until its fate is known, ATTEMPTS times."""
        start = time.monotonic()
        request = write(forms, self.database, key=uuid.uuid4().hex if keyed else "", **fields)
        outcome = Outcome.FAILED
        for attempt in range(ATTEMPTS if keyed else 1):
            server = self._servers[attempt % len(self._servers)]
            try:
                self.repeats += self.send(server, request).repeated
                return Operation(action, Outcome.OK, start, time.monotonic(), server.name)
            except Failure as failure:
                end, error = time.monotonic(), failure.code
                if error in REFUSED:
                    return Operation(action, Outcome.FAILED, start, end, server.name, error)
                self._excuse(failure)
                if error not in self.nothing_done:
                    outcome = Outcome.UNKNOWN
        return Operation(action, outcome, start, end, server.name, error)

    def send(self, server, request):
        """One attempt at a varve.v1.Write. Returns its Commit, or raises a Failure."""
        try:
            stub = self._clients[server].varve
            (response,) = stub.Transact([{"writes": [request]}], timeout=self._patience)
        except grpc.RpcError as call:
            raise Failure.from_call(call) from None
        (outcome,) = response.outcomes
        if outcome.HasField("error"):
            raise Failure.from_error(outcome.error)
        return outcome.commit

    def _query(self, query, args):
        try:
            responses = self._clients[self.server].varve.Query(
                sources=[{"database": self.database}],
                query={"edn": query},
                args=[{"edn": edn.show(arg)} for arg in args],
                timeout=self._patience,
            )
            chunks = [response.rows.edn for response in responses if response.HasField("rows")]
        except grpc.RpcError as call:
            raise Failure.from_call(call) from None
        return [row for chunk in chunks for row in edn.read(chunk)]

    def _excuse(self, failure):
        hung = failure.code == "gave up" and self._patience == PATIENCE
        if hung or failure.code not in self.nothing_done | NO_ANSWER:
            failure.add_note(f"from a client of {self.server}, on {self.database}")
            raise failure
        time.sleep(0.05)  # rather than spin on a dead server
