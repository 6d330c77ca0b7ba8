"""`varve import` of a real PostgreSQL, which these tests start."""

import itertools
import tempfile
import threading
from pathlib import Path

import pytest
from harness.cli import Cli

from bench.harness import HOST, free_port
from bench.peers.postgresql import cluster

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def postgres():
    # Not under pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder, "cluster")) as running:
        yield running


@pytest.fixture
def source(postgres, tmp_path):
    """Commands on a folder, with the URL of a new database and a function that runs SQL there."""
    name = f"source{next(NUMBERS)}"
    ((user,),) = postgres.sql(f"CREATE DATABASE {name}; SELECT current_user")
    cli = Cli(tmp_path, "--data", "data")
    cli.sql = lambda statements: postgres.sql(f"\\connect {name}\n{statements}")
    cli.url = f"postgresql://{user}:s3cret@{HOST}:{postgres.port}/{name}"
    return cli


def import_source(cli, *flags):
    report = cli.json("import", "shop", cli.url, *flags)
    return {table["table"]: table for table in report["tables"]}


def test_brings_every_type(source):
    source.sql(r"""
        SELECT current_database() AS db \gset
        ALTER DATABASE :db SET DateStyle = 'German'; ALTER DATABASE :db SET TimeZone = 'Asia/Tokyo';
        CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN age AS int NOT NULL CHECK (VALUE > 0);
        CREATE TABLE t (id bigint PRIMARY KEY, ok bool, x float8, price numeric(30, 2), cash money,
                        day date, at timestamptz, u uuid, data bytea, doc jsonb, tags text[],
                        span interval, mood mood, age age, until date, note text);
        INSERT INTO t VALUES (9007199254740993, true, 0.1::float8 + 0.2, 12345678901234567890.10,
          1234.5, '2025-03-04', '2025-03-04 05:06:07.89+02', '01234567-89ab-cdef-0123-456789abcdef',
          '\x00ff', '{"a": [1]}', '{b,a,b}', '1 day', 'glad', 7, 'infinity', E'é\t"\\N\n');
    """)
    notes = "\n".join(import_source(source)["t"]["notes"])
    for said in ["type text[] of tags", "type interval of span", "domain public.age", "infinity"]:
        assert said in notes
    row = source.json("pull", "shop", "[*]", "[:t/id 9007199254740993]")
    assert {name[2:]: value for name, value in row.items() if name != "db/id"} == {
        "id": 9007199254740993,
        "ok": True,
        "x": 0.1 + 0.2,
        "price": "12345678901234567890.10",
        "cash": "1234.50",
        "day": "2025-03-04T00:00:00.000Z",
        "at": "2025-03-04T03:06:07.890Z",
        "u": "01234567-89ab-cdef-0123-456789abcdef",
        "data": "00ff",
        "doc": '{"a": [1]}',
        "tags": '["b", "a", "b"]',
        "span": "P1D",
        "mood": "glad",
        "age": 7,
        "until": "infinity",
        "note": 'é\t"\\N\n',
    }


def test_brings_constraints_and_lists_the_rest(source):
    source.sql("""
        CREATE SCHEMA "Odd""; --";
        CREATE TABLE "Odd""; --"."Part" ("Maker" int, no int, name text NOT NULL UNIQUE,
                                        PRIMARY KEY (no, "Maker"));
        CREATE TABLE sale (id serial PRIMARY KEY, maker int, no int, n int CHECK (n > 0),
            first int REFERENCES sale ON DELETE SET NULL, UNIQUE (maker, n),
            FOREIGN KEY (maker, no) REFERENCES "Odd""; --"."Part" ("Maker", no) ON DELETE CASCADE);
        CREATE TABLE log (n int, line text) PARTITION BY RANGE (n);
        CREATE TABLE low PARTITION OF log FOR VALUES FROM (0) TO (10);
        CREATE TABLE high PARTITION OF log DEFAULT;
        CREATE UNIQUE INDEX big ON sale (n) WHERE n > 9;
        CREATE VIEW sales AS TABLE sale;
        INSERT INTO "Odd""; --"."Part" VALUES (1, 2, 'nut'), (2, 1, 'bolt');
        INSERT INTO sale VALUES (1, 1, 2, 5, 2), (2, 2, 1, 5, NULL);
        INSERT INTO log VALUES (1, 'a'), (1, 'a'), (50, 'b');
    """)
    said = source.run("import", "shop", source.url).stderr
    for lost in ["default of id", "sale_n_check", "index big", "view sales"]:
        assert any("not carried over" in line and lost in line for line in said.splitlines()), lost
    again = source.json("import", "shop", source.url, "--replace")
    assert again["transactions"] == 0
    assert {table["table"]: (table["key"], table["rows"]) for table in again["tables"]} == {
        "odd_part": (["no", "maker"], 2),
        "sale": (["id"], 2),
        "log": (["row_number"], 3),
    }

    def refused(forms):
        return source.error("transact", "shop", "-", stdin=forms)

    assert "odd_part/name" in refused("[{:odd_part/maker 3 :odd_part/no 3}]")
    assert "sale/maker+n" in refused("[{:sale/id 2 :sale/maker 1}]")
    source.run("transact", "shop", "-", stdin='[[:db/retractEntity [:odd_part/name "bolt"]]]')
    assert [(row["id"], row["first"]) for row in source.json("export", "shop", "sale")] == [
        (1, None)
    ]


def test_losing_precision_needs_a_flag(source):
    source.sql("""CREATE TABLE t (id int PRIMARY KEY, at timestamp);
                  INSERT INTO t VALUES (1, '2025-01-01'), (2, '2025-01-01 00:00:00.123999')""")
    said = source.error("import", "shop", source.url)
    assert "PostgreSQL table t, row 2, column 2 (at)" in said
    assert "--lose-precision" in said
    assert source.json("db", "list") == []
    assert "loses precision" in import_source(source, "--lose-precision")["t"]["notes"][-1]
    assert source.json("pull", "shop", "[:t/at]", "[:t/id 2]") == {
        "t/at": "2025-01-01T00:00:00.123Z"
    }


def test_reads_one_snapshot_while_others_write(source):
    source.sql("""
        CREATE TABLE a AS SELECT generate_series(1, 60000) AS id, 0 AS n;
        CREATE TABLE b AS TABLE a; ALTER TABLE a ADD PRIMARY KEY (id);
    """)
    move = """BEGIN; UPDATE a SET n = n + 1 WHERE id = 1; UPDATE b SET n = n - 1 WHERE id = 1;
              INSERT INTO b SELECT max(id) + 1, 0 FROM a;
              INSERT INTO a SELECT max(id) + 1, 0 FROM a; COMMIT;"""
    source.sql(move)
    done = threading.Event()

    def keep_moving():
        while not done.is_set():
            source.sql(move)

    writer = threading.Thread(target=keep_moving)
    writer.start()
    try:
        tables = import_source(source)
    finally:
        done.set()
        writer.join()
    totals = "[:find (count ?e) (sum ?n) :in $ ?a :where [?e ?a ?n]]"
    ((rows, moved),) = source.json("query", "shop", totals, ":a/n")
    assert source.json("query", "shop", totals, ":b/n") == [[rows, -moved]]
    assert rows == tables["a"]["rows"] == 60000 + moved
    assert moved < int(source.sql("SELECT sum(n) FROM a")[0][0])


def test_refuses_rather_than_miss_rows(source):
    source.sql("""
        CREATE ROLE guest LOGIN; CREATE TABLE open (id int); CREATE TABLE closed (id int);
        CREATE TABLE partly (id int); ALTER TABLE partly ENABLE ROW LEVEL SECURITY;
        GRANT SELECT ON open, partly TO guest;
    """)
    command = ("import", "shop", source.url + "?user=guest", "--table")
    assert "permission denied for table closed" in source.error(*command, "closed")
    assert "row-level security" in source.error(*command, "partly")
    source.run(*command, "open")


def test_never_prints_a_password(source):
    source.sql("CREATE TABLE t (id int)")
    address = source.url.partition("@")[2]
    for url, status in [
        (source.url, 0),
        (source.url + "_missing", 1),
        (source.url + "?nonsense=1", 1),
        (f"postgres://me:s3cret@{HOST}:{free_port()}/db", 1),
        (f"postgres://me:s3cret%zz@{address}", 1),
        (f"postgres://{HOST}:s3cret/x@{address}", 1),
        (f"postgres://{address}?user=nobody&password=s3cret", 1),
    ]:
        done = source.run("import", "shop", url, "--format", "json", status=status)
        assert done.stderr
        assert "s3cret" not in done.stdout + done.stderr
