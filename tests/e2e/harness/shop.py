"""A small schema for tests that need any, and ways to fill it."""

SCHEMA = """[
  {:db/ident :item/sku :db/valueType :db.type/string :db/unique :db.unique/identity}
  {:db/ident :item/stock :db/valueType :db.type/long :db/index true}
  {:db/ident :item/note :db/valueType :db.type/string}
  {:db/ident :item/part :db/valueType :db.type/ref :db/cardinality :db.cardinality/many}]"""
SKU, STOCK, NOTE, PART = range(100, 104)
TX_INSTANT = 50

SKUS = "[:find [?s ...] :where [_ :item/sku ?s]]"
STOCKS = "[:find ?s ?n :where [?e :item/sku ?s] [?e :item/stock ?n]]"
# Over n items it has n * n rows, and the next one looks at n ** 4 combinations for one row.
ALL_PAIRS = "[:find ?a ?b :where [_ :item/sku ?a] [_ :item/sku ?b]]"
ENDLESS = """[:find (count ?a) . :where
  [_ :item/stock ?a] [_ :item/stock ?b] [_ :item/stock ?c] [_ :item/stock ?d]
  [(+ ?a ?b ?c ?d) ?sum] [(* ?sum ?sum) ?square] [(< ?square 0)]]"""


def item(sku, stock=0, note=None):
    noted = "" if note is None else f' :item/note "{note}"'
    return f'[{{:db/id "it" :item/sku "{sku}" :item/stock {stock}{noted}}}]'


def items(count):
    maps = (f'{{:item/sku "sku-{n:020}" :item/stock {n}}}' for n in range(count))
    return f"[{' '.join(maps)}]"


def write(forms, database="shop", **fields):
    """A varve.v1.Write."""
    return {"database": database, "forms": {"edn": forms}, **fields}
