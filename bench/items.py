"""Items with a unique key and three more attributes, all computed from the key."""

from dataclasses import asdict, dataclass

from bench.varve import Server, drive

DATABASE = "items"
ATTRIBUTES = 4
_SCHEMA = """[
  {:db/ident :item/key :db/valueType :db.type/long :db/unique :db.unique/identity}
  {:db/ident :item/name :db/valueType :db.type/string}
  {:db/ident :item/quantity :db/valueType :db.type/long}
  {:db/ident :item/price :db/valueType :db.type/double}]"""
PATTERNS = """[?e :item/key ?key] [?e :item/name ?name]
  [?e :item/quantity ?quantity] [?e :item/price ?price]"""


@dataclass(frozen=True)
class Load:
    """How drivers/insert_items.cc sends them."""

    clients: int = 1
    unary: bool = False
    items_per_transaction: int = 1
    transactions_per_message: int = 1
    messages_in_flight: int = 1
    items_per_second: int = 0  # at most, unless 0
    among_orders: int = 0  # unless 0, it adds orders to TPC-H's, of which there are so many


PIPELINED = Load(transactions_per_message=256, messages_in_flight=4)


def item(key: int) -> tuple[int, str, int, float]:
    quantity = key * 31 % 1000
    return key, str(key * 7919), quantity, quantity / 4


def create(server: Server) -> None:
    server.command("db", "create", DATABASE, "--schema", "-", stdin=_SCHEMA)


def insert(server: Server, keys: range, load: Load) -> float:
    """Returns the seconds until the last one was acknowledged."""
    job = {"port": server.port, "database": DATABASE, "first": keys.start, "count": len(keys)}
    return float(drive("insert_items", job | asdict(load))["seconds"])
