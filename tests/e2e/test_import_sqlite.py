"""`varve import` of SQLite files, against SQLite's own answers."""

import contextlib
import sqlite3

import pytest
from harness.cli import Cli
from harness.server import SHARED

pytest_plugins = ["harness.cli_fixtures"]

CHINOOK = SHARED / "data" / "chinook" / "chinook.sqlite"
QUESTIONS = {
    "tracks of each artist": (
        """SELECT r.Name, count(*) FROM Track t JOIN Album a USING (AlbumId)
           JOIN Artist r USING (ArtistId) GROUP BY 1""",
        """[:find ?name (count ?t) :where [?t :track/album_id ?a] [?a :album/artist_id ?r]
            [?r :artist/name ?name]]""",
    ),
    "sales by country": (
        """SELECT Country, printf('%.2f', sum(Total)) FROM Invoice JOIN Customer USING (CustomerId)
           GROUP BY 1""",
        """[:find ?country (sum ?total) :with ?i :where [?i :invoice/customer_id ?c]
            [?c :customer/country ?country] [?i :invoice/total ?total]]""",
    ),
    "revenue by genre": (
        """SELECT g.Name, printf('%.2f', sum(l.UnitPrice * Quantity)) FROM InvoiceLine l
           JOIN Track USING (TrackId) JOIN Genre g USING (GenreId) GROUP BY 1""",
        """[:find ?genre (sum ?amount) :with ?l :where [?l :invoice_line/track_id ?t]
            [?t :track/genre_id ?g] [?g :genre/name ?genre] [?l :invoice_line/unit_price ?price]
            [?l :invoice_line/quantity ?n] [(* ?price ?n) ?amount]]""",
    ),
    "who reports to whom": (
        """SELECT e.LastName, b.LastName FROM Employee e
           JOIN Employee b ON b.EmployeeId = e.ReportsTo""",
        """[:find ?name ?boss :where [?e :employee/reports_to ?b] [?e :employee/last_name ?name]
            [?b :employee/last_name ?boss]]""",
    ),
    "length of each playlist": (
        """SELECT PlaylistId, count(*), sum(Milliseconds) FROM PlaylistTrack
           JOIN Track USING (TrackId) GROUP BY 1""",
        """[:find ?id (count ?x) (sum ?ms) :where [?x :playlist_track/playlist_id ?p]
            [?p :playlist/playlist_id ?id] [?x :playlist_track/track_id ?t]
            [?t :track/milliseconds ?ms]]""",
    ),
    "sizes by media type": (
        """SELECT m.Name, min(Bytes), max(Bytes) FROM Track JOIN MediaType m USING (MediaTypeId)
           GROUP BY 1""",
        """[:find ?name (min ?b) (max ?b) :where [?t :track/media_type_id ?m]
            [?m :media_type/name ?name] [?t :track/bytes ?b]]""",
    ),
    "latest invoice of each agent": (
        """SELECT e.Email, strftime('%Y-%m-%dT%H:%M:%fZ', max(InvoiceDate)) FROM Invoice
           JOIN Customer USING (CustomerId) JOIN Employee e ON EmployeeId = SupportRepId
           GROUP BY 1""",
        """[:find ?email (max ?date) :where [?i :invoice/customer_id ?c]
            [?c :customer/support_rep_id ?e] [?e :employee/email ?email]
            [?i :invoice/invoice_date ?date]]""",
    ),
    "artists without albums": (
        """SELECT ArtistId, Name FROM Artist LEFT JOIN Album USING (ArtistId)
           WHERE AlbumId IS NULL""",
        """[:find ?id ?name :where [?r :artist/artist_id ?id] [?r :artist/name ?name]
            (not [_ :album/artist_id ?r])]""",
    ),
    "artists that each postal code bought since 2024": (
        """SELECT BillingPostalCode, count(DISTINCT ArtistId) FROM Invoice
           JOIN InvoiceLine USING (InvoiceId) JOIN Track USING (TrackId) JOIN Album USING (AlbumId)
           WHERE InvoiceDate >= '2024' || '-01-01' AND BillingPostalCode IS NOT NULL GROUP BY 1""",
        """[:find ?code (count-distinct ?r) :where [?i :invoice/billing_postal_code ?code]
            [?i :invoice/invoice_date ?date] [(>= ?date #inst "2024-01-01")]
            [?l :invoice_line/invoice_id ?i] [?l :invoice_line/track_id ?t]
            [?t :track/album_id ?a] [?a :album/artist_id ?r]]""",
    ),
    "tracks without a composer, by album": (
        """SELECT Title, count(*) FROM Track JOIN Album USING (AlbumId) WHERE Composer IS NULL
           GROUP BY 1""",
        """[:find ?title (count ?t) :where [?t :track/album_id ?a] [?a :album/title ?title]
            (not [?t :track/composer])]""",
    ),
}


def ask_chinook(sql):
    with contextlib.closing(sqlite3.connect(f"{CHINOOK.as_uri()}?mode=ro", uri=True)) as db:
        return sorted(map(list, db.execute(sql)))


@pytest.fixture(scope="module")
def chinook(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("chinook"), "--data", "data")
    cli.run("import", "music", CHINOOK)
    return cli


@pytest.fixture
def shop_file(tmp_path):
    """Commands on a folder, with a function that runs SQL on shop.db there."""
    cli = Cli(tmp_path, "--data", "data")
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        cli.sql = db.executescript
        yield cli


def import_shop(cli, *flags):
    report = cli.json("import", "shop", "shop.db", *flags)
    return {table["table"]: table for table in report["tables"]}


def exported(cli, table):
    return cli.json("export", "shop", table)


def test_chinook_has_its_tables_and_references(cli):
    tables = cli.json("import", "music", CHINOOK)["tables"]
    counts = {
        name.lower(): ask_chinook(f"SELECT count(*) FROM {name}")[0][0]
        for (name,) in ask_chinook("SELECT name FROM sqlite_schema WHERE type = 'table'")
    }
    assert len(counts) == 11
    assert {table["table"].replace("_", ""): table["added"] for table in tables} == counts
    assert [note for table in tables for note in table["notes"]] == []

    declared = ask_chinook(
        """SELECT lower(s.name || '/' || f."from"), lower(f."table" || '/' || f."to")
           FROM sqlite_schema s, pragma_foreign_key_list(s.name) f"""
    )
    stored = cli.json(
        "query", "music", "[:find ?a ?k :where [?e :varve/refersTo ?k] [?e :db/ident ?a]]"
    )
    assert sorted([name[1:].replace("_", "") for name in pair] for pair in stored) == declared
    assert cli.json("import", "music", CHINOOK, "--replace")["transactions"] == 0


@pytest.mark.parametrize("question", QUESTIONS)
def test_chinook_answers_as_sqlite_does(chinook, question):
    sql, datalog = QUESTIONS[question]
    expected = ask_chinook(sql)
    assert expected
    assert sorted(chinook.json("query", "music", datalog)) == expected


def test_settles_types_from_the_values(shop_file):
    shop_file.sql("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, money NUMERIC(10, 2), n INT, big, code, day DATE,
                        at DATETIME, unix DATETIME, ok BOOLEAN, data BLOB, odd TEXT, none);
        INSERT INTO t VALUES
          (1, 2, 1, 9007199254740993, '007', '2025-03-04', '2025-03-04 05:06:07', 1700000000, 1,
           x'00ff', 'a', NULL),
          (2, 0.125, 'n/a', 0.5, 7, NULL, '2025-03-04T05:06:07.5+01:00', NULL, 0, x'', x'ff', NULL);
    """)
    table = import_shop(shop_file)["t"]
    assert " ".join(column["type"] for column in table["columns"]) == (
        "long bigdec string bigdec string date instant long boolean bytes bytes string"
    )
    assert 'n is of type string, not long: row 2 has "n/a"' in table["notes"]
    values = """[:find ?m ?n ?big ?code ?at :where [?e :t/money ?m] [?e :t/n ?n] [?e :t/big ?big]
                 [?e :t/code ?code] [?e :t/at ?at] :order-by ?n]"""
    assert shop_file.json("query", "shop", values) == [
        ["2.00", "1", "9007199254740993", "007", "2025-03-04T05:06:07.000Z"],
        ["0.125", "n/a", "0.5", "7", "2025-03-04T04:06:07.500Z"],
    ]


def test_takes_odd_names_as_text(shop_file):
    shop_file.sql("""
        CREATE TABLE "a""; DROP TABLE db; --" ("select" TEXT, "x""y" INT, "X Y" INT, "?1" INT,
                                              PRIMARY KEY ("x""y", "select")) WITHOUT ROWID;
        INSERT INTO "a""; DROP TABLE db; --" VALUES ('s', 1, 2, 3);
        CREATE TABLE db ("2020" INT, "%" TEXT);
        INSERT INTO db VALUES (5, 'p'), (5, 'p');
    """)
    tables = import_shop(shop_file)
    assert tables["a_drop_table_db"]["key"] == ["x_y_2", "select"]
    assert [list(row.values()) for row in exported(shop_file, "a_drop_table_db")] == [
        ["s", 1, 2, 3]
    ]
    assert [list(row.values()) for row in exported(shop_file, "db_table")] == [
        [1, 5, "p"],
        [2, 5, "p"],
    ]


def test_brings_constraints_and_lists_the_rest(shop_file):
    shop_file.sql("""
        CREATE TABLE Team (id INTEGER PRIMARY KEY, lead INT NOT NULL REFERENCES STAFF (ID),
                           code TEXT UNIQUE);
        CREATE TABLE staff (id INTEGER PRIMARY KEY, team TEXT NOT NULL REFERENCES team,
                            a INT NOT NULL, b INT NOT NULL DEFAULT 1 CHECK (b > 0),
                            code TEXT REFERENCES team (code), UNIQUE (a, b));
        CREATE TABLE badge (id INTEGER PRIMARY KEY, of INT REFERENCES staff ON DELETE CASCADE,
                            by INT REFERENCES staff ON DELETE SET NULL);
        CREATE UNIQUE INDEX few ON badge (of) WHERE id > 5;
        CREATE VIEW everyone AS SELECT * FROM staff;
        INSERT INTO team VALUES (1, 1, 'x');
        INSERT INTO staff VALUES (1, '1', 1, 1, 'x'), (2, '1', 1, 2, NULL);
        INSERT INTO badge VALUES (1, 2, 1), (2, 1, 2);
    """)
    said = shop_file.run("import", "shop", "shop.db").stderr
    for lost in ["default of b", "CHECK", "reference from code", "index few", "view everyone"]:
        assert any("not carried over" in line and lost in line for line in said.splitlines()), lost

    def refused(forms):
        return shop_file.error("transact", "shop", "-", stdin=forms)

    assert "team/lead" in refused("[{:team/id 2}]")
    assert "staff/team" in refused("[{:staff/id 3 :staff/a 5 :staff/b 5}]")
    assert "staff/a+b" in refused("[{:staff/id 2 :staff/b 1}]")
    assert "team/code" in refused('[{:team/id 2 :team/lead [:staff/id 1] :team/code "x"}]')
    assert "team/lead" in refused("[[:db/retractEntity [:staff/id 1]]]")
    shop_file.run("transact", "shop", "-", stdin="[[:db/retractEntity [:staff/id 2]]]")
    assert exported(shop_file, "badge") == [{"id": 2, "of": 1, "by": None}]

    # New rows that need each other take the place of the old, which did too.
    shop_file.sql("""
        DELETE FROM badge; DELETE FROM team; DELETE FROM staff;
        ALTER TABLE staff ADD COLUMN born INT NOT NULL DEFAULT 1990;
        INSERT INTO team VALUES (7, 8, 'x');
        INSERT INTO staff (id, team, a, b) VALUES (8, 7, 1, 1);
    """)
    import_shop(shop_file, "--replace")
    assert exported(shop_file, "team") == [{"id": 7, "lead": 8, "code": "x"}]
    assert "team/lead" in refused("[{:team/id 2}]")
    assert "staff/born" in refused("[[:db/retract [:staff/id 8] :staff/born]]")


def test_refuses_what_sqlite_let_in(shop_file):
    shop_file.sql("""
        CREATE TABLE a (id INTEGER PRIMARY KEY, at TIMESTAMP);
        CREATE TABLE b (id INTEGER PRIMARY KEY, a INT REFERENCES a);
        INSERT INTO a VALUES (1, '2025-01-01 00:00:00.123456');
        INSERT INTO b VALUES (1, 1), (2, 5);
    """)
    command = ("import", "shop", "shop.db")
    assert "--lose-precision" in shop_file.error(*command)
    said = shop_file.error(*command, "--lose-precision")
    assert "shop.db, table b, row 2, column 2 (a): dangling reference" in said
    assert "--ref b.a=" in said
    assert "it has a, b" in shop_file.error(*command, "--table", "c")
    assert shop_file.json("db", "list") == []
    assert list(import_shop(shop_file, "--table", "b")) == ["b"]
    import_shop(shop_file, "--type", "a.at=text", "--ref", "b.a=")
    assert exported(shop_file, "a") == [{"id": 1, "at": "2025-01-01 00:00:00.123456"}]


def test_names_a_damaged_file(shop_file):
    (shop_file.folder / "cut.db").write_bytes(CHINOOK.read_bytes()[:300_000])
    assert "cut.db: database disk image is malformed" in shop_file.error("import", "shop", "cut.db")
