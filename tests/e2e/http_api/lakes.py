"""A database with an attribute of every type, and tables with every kind of key."""

KEY = {"db/unique": ":db.unique/identity"}
MANY = {"db/cardinality": ":db.cardinality/many"}


def attribute(name, kind, *more):
    definition = {"db/ident": f":{name}", "db/valueType": f":db.type/{kind}"}
    for part in more:
        definition |= part
    return definition


SCHEMA = [
    attribute("lake/name", "string", KEY, {"db/doc": "As on the map"}),
    attribute("lake/depth", "long"),
    attribute("lake/area", "double"),
    attribute("lake/frozen", "boolean"),
    attribute("lake/surveyed", "instant"),
    attribute("lake/uuid", "uuid", {"db/unique": ":db.unique/value"}),
    attribute("lake/kind", "keyword"),
    attribute("lake/photo", "bytes"),
    attribute("lake/litres", "bigint"),
    attribute("lake/toll", "bigdec"),
    attribute("lake/place", "tuple"),
    attribute("lake/fish", "keyword", MANY),
    attribute("lake/feeds", "ref", MANY),
    attribute("lake/bays", "ref", MANY, {"db/isComponent": True}),
    attribute("bay/name", "string"),
    attribute("diver/id", "long", KEY),
    attribute("diver/name", "string"),
    attribute("diver/born-on", "instant", {"varve/sqlType": "date"}),
    attribute("diver/gear", "string", {"varve/sqlType": "jsonb"}),
    attribute("diver/tags", "string", MANY),
    attribute("diver/mentor", "ref", {"varve/refersTo": ":diver/id"}),
    attribute("dive/lake", "ref", {"varve/refersTo": ":lake/name", "varve/onDelete": ":cascade"}),
    attribute("dive/day", "instant"),
    attribute("dive/key", "tuple", KEY, {"db/tupleAttrs": [":dive/lake", ":dive/day"]}),
    attribute("dive/minutes", "long"),
    {"db/ident": ":sea/baltic"},
]
ALDER = [":lake/name", "Alder"]
UUID = "01234567-89ab-cdef-0123-456789abcdef"
NAMES = "[:find [?n ...] :where [_ :lake/name ?n] :order-by ?n]"


def create(api):
    assert api.call("PUT", "", {"schema": SCHEMA})["created"]
    return api
