"""`varve import` of text files, on a folder and on a server."""

import json
import subprocess

from harness.cli import Cli
from harness.client import Database
from harness.server import PATIENCE, eventually

pytest_plugins = ["harness.cli_fixtures"]

CUSTOMERS = "Customer Id,Name,Zip\n1,Ann,01234\n2,Bob,20000\n"
ORDERS = "id,customer_id,Unit Price\n10,1,2.50\n11,2,10.00\n12,1,0.10\n"
SHOP = ("import", "shop", "Orders.csv", "customers.csv", "--ref", "customer_id=customers")
SPENT = """[:find ?name (sum ?price) :with ?o
            :where [?o :orders/customer_id ?c] [?c :customers/name ?name]
                   [?o :orders/unit_price ?price] :order-by ?name]"""


def write_shop(cli, orders=ORDERS):
    (cli.folder / "customers.csv").write_text(CUSTOMERS)
    (cli.folder / "Orders.csv").write_text(orders)


def write_chain(cli, rows):
    """Rows that each refer to the next, so that the references need a second pass."""
    lines = (f"{n},{n % rows + 1},note {n}\n" for n in range(1, rows + 1))
    (cli.folder / "chain.csv").write_text("id,next,note\n" + "".join(lines))
    return ("import", "shop", "chain.csv", "--ref", "next=chain")


def basis(cli):
    return cli.json("db", "stats", "shop")["basis_t"]


def test_imports_files_and_says_what_it_inferred(cli):
    write_shop(cli)
    done = cli.run(*SHOP)
    assert "orders: inferred the key id" in done.stderr
    assert "zip string" in done.stderr
    assert "customer_id -> customers" in done.stderr
    assert "\r" not in done.stderr
    assert ["orders", "3", "3", "0", "9"] in [line.split() for line in done.stdout.splitlines()]
    assert cli.json("query", "shop", SPENT) == [["Ann", "2.60"], ["Bob", "10.00"]]


def test_reports_in_json(cli):
    write_shop(cli)
    report = cli.json(*SHOP)
    assert (report["transactions"], report["t"]) == (3, basis(cli))
    customers, orders = report["tables"]
    assert (customers["table"], customers["key"]) == ("customers", ["customer_id"])
    assert [(c["name"], c["type"], c["refers_to"]) for c in orders["columns"]] == [
        ("id", "long", None),
        ("customer_id", "long", "customers"),
        ("unit_price", "bigdec", None),
    ]


def test_commits_only_the_differences(cli):
    write_shop(cli)
    cli.run(*SHOP)
    before = basis(cli)
    assert "nothing changed" in cli.run(*SHOP).stderr
    assert basis(cli) == before

    write_shop(cli, "id,customer_id,Unit Price,Gift\n10,2,2.50,\n12,1,0.10,true\n")
    orders = cli.json(*SHOP)["tables"][1]
    assert (orders["new_columns"], orders["datoms"], orders["deleted"]) == (["gift"], 3, 0)
    assert cli.json("query", "shop", SPENT) == [["Ann", "0.10"], ["Bob", "12.50"]]

    assert cli.json(*SHOP, "--replace", "--dry-run")["tables"][1]["deleted"] == 1
    assert cli.json("query", "shop", SPENT) == [["Ann", "0.10"], ["Bob", "12.50"]]
    cli.run(*SHOP, "--replace")
    assert cli.json("query", "shop", SPENT) == [["Ann", "0.10"], ["Bob", "2.50"]]
    assert cli.json("query", "shop", SPENT, "--as-of", before)[1] == ["Bob", "10.00"]


def test_a_bad_file_imports_nothing(cli):
    for last, place in [
        ("13,3,1.00", "Orders.csv, line 5, column 2"),
        ("10,1,1.00", "Orders.csv, line 2, column 1"),
        ("13,1,free", "Orders.csv, line 5, column 3"),
        ("13,1,1.00,extra", "Orders.csv, line 5"),
    ]:
        write_shop(cli, f"{ORDERS}{last}\n")
        assert place in cli.error(*SHOP, "--key", "id", "--type", "Unit Price=decimal")
    assert cli.json("db", "list") == []


def test_reads_standard_input_and_passes_on_the_file_flags(cli):
    text = "id;day;n\n1;03/04/2025;-\n"
    assert "--date-order" in cli.error("import", "shop", "-", stdin=text)
    flags = ("--table", "Visits", "--date-order", "dmy", "--null", "-")
    cli.run("import", "shop", "-", *flags, stdin=text)
    row = cli.json("pull", "shop", "[:visits/day :visits/n]", "[:visits/id 1]")
    assert row == {"visits/day": "2025-04-03T00:00:00.000Z"}


def test_several_files_make_one_table(cli):
    (cli.folder / "a.csv").write_text("n,price,zip\n1,2,12345\n")
    (cli.folder / "b.csv").write_text("zip,note,price,n\n01234,x,2.50,2\n")
    (cli.folder / "c.csv").write_text("n\n3\n1\n")
    cli.run("import", "shop", "a.csv", "b.csv", "--table", "t")
    assert cli.out("export", "shop", "t").splitlines() == [
        "row_number,n,price,zip,note",
        "1,1,2,12345,",
        "2,2,2.50,01234,x",
    ]
    said = cli.error("import", "shop", "b.csv", "a.csv", "c.csv", "--table", "u", "--key", "n")
    assert "c.csv, line 3, column 1 (n): duplicate key: n 1 is also at a.csv, line 2" in said


def test_wrong_usage(bare_cli):
    def misuse(*args):
        return bare_cli.error("import", *args, "--data", "data", status=2)

    assert "nothing to import" in misuse("shop")
    assert "--ref COL=TABLE" in misuse("shop", "a.csv", "--ref", "a")
    assert "not a type" in misuse("shop", "a.csv", "--type", "a=b")
    assert "secret" not in misuse("shop", "postgress://me:secret@127.0.0.1/db")
    assert "secret" not in misuse("postgres://me:secret@127.0.0.1/db", "shop")
    assert not (bare_cli.folder / "data").exists()


def test_completes_after_being_killed(tmp_path, server, client):
    cli = Cli(tmp_path, "--server", server.address)
    rows = 400_000
    command = write_chain(cli, rows)
    shop = client.create("shop")
    for t in (2, 10):
        with cli.start(*command, stdout=subprocess.DEVNULL) as process:
            eventually(lambda t=t: shop.status().basis_t >= t, "some batches")
            process.kill()
            assert process.wait(PATIENCE) == -9
    assert cli.json(*command)["transactions"] > 0
    links = "[:find (count ?e) (sum ?n) :where [?e :chain/next ?to] [?to :chain/id ?n]]"
    assert cli.json("query", "shop", links) == [[rows, rows * (rows + 1) // 2]]
    assert cli.json(*command)["transactions"] == 0


def test_completes_after_being_killed_in_a_folder(tmp_path):
    cli = Cli(tmp_path, "--data", "data")
    rows = 400_000
    command = write_chain(cli, rows)
    with cli.terminal(*command) as terminal:
        terminal.expect(r"[3-9]\d% importing chain")
        terminal.process.kill()
    assert 0 < cli.json(*command)["tables"][0]["added"] < rows
    assert cli.json("query", "shop", "[:find (count ?e) . :where [?e :chain/next]]") == rows
    cli.run("check")


def test_every_transaction_fits_a_corium_subscriber(tmp_path, server, client):
    cli = Cli(tmp_path, "--server", server.address)
    for letter in "ab":
        rows = [{"id": n, "n": 2**62 + ord(letter)} for n in range(150_000)]
        rows += [{"id": -n, "text": letter * 100_000} for n in range(1, 60)]
        (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
        cli.run("import", "shop", "t.jsonl")
    cli.run("import", "shop", "-", "--table", "t", "--replace", stdin="id\n0\n")
    sizes = [report.ByteSize() for report in Database(client, "shop").log()]
    assert 2 << 20 < max(sizes) < 4 << 20


def test_an_exported_row_named_total_comes_back(cli):
    (cli.folder / "firms.csv").write_text("name,n\nBP,2\nEni,3\nTotal,5\n")
    cli.run("import", "shop", "firms.csv", "--skip-footer", "0")
    (cli.folder / "firms.csv").write_text(cli.run("export", "shop", "firms").stdout)
    assert cli.json("import", "shop", "firms.csv", "--replace")["transactions"] == 0


def test_an_empty_json_array_is_a_table_without_rows(cli):
    (cli.folder / "t.csv").write_text("id,a,b\n1,x,y\n")
    (cli.folder / "none.json").write_text("[]")
    (cli.folder / "some.json").write_text('[{"id":1,"a":"z"}]')
    cli.run("import", "shop", "t.csv")
    cli.run("import", "shop", "none.json", "some.json", "--table", "t")
    assert cli.run("export", "shop", "t").stdout == "id,a,b\n1,z,y\n"
    cli.run("import", "shop", "none.json", "--table", "t", "--replace")
    assert cli.run("export", "shop", "t").stdout == "id,a,b\n"
