"""The console's history, schema and flow, and stored markup in every view."""

import contextlib
import itertools
import json
import re
import sqlite3

from harness.cli import TARN, Cli
from harness.server import SHARED
from playwright.sync_api import expect
from satellite.fixtures import add_note, create_notes
from satellite.tokens import token

pytest_plugins = ["browser.fixtures", "satellite.fixtures"]

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script><b>&amp;</b>'
# As much of a tag as a keyword can hold.
MARKED_TABLE, MARKED_NAME = "<b>", "<img>&lt"


def changes_in(layer):
    def text(row, selector):
        return "".join(row.locator(selector).all_text_contents())

    rows = layer.get_by_role("row").all()
    return [(text(row, "th"), text(row, "del"), text(row, "ins")) for row in rows]


def test_history_is_a_timeline_of_changes(console, surveyed):
    console.open(surveyed, "lakes", "history")
    expect(console.heading("Every change is kept")).to_be_visible()
    entity = console.page.get_by_role("textbox", name="Entity")
    entity.fill('[:lake/name "Loch"]')
    entity.press("Enter")
    expect(console.alert).to_contain_text("No entity is named by")
    entity.fill(TARN)
    entity.press("Enter")

    expect(console.layers.locator("strong")).to_have_text(["t 3", "t 2", "t 1"])
    mere = surveyed.cli.json("pull", "lakes", "[:db/id]", '[:lake/name "Mere"]')["db/id"]
    newest, survey, first = console.layers.all()
    assert changes_in(newest) == [
        (":lake/depth", "14", "15"),
        (":lake/outflow", f"{mere} Mere", ""),
    ]
    assert changes_in(survey) == [(":lake/depth", "12", "14")]
    assert changes_in(first)[0] == (":lake/name", "", "Tarn")
    expect(survey).to_contain_text(":audit/bysonar")
    instant = surveyed.cli.json("history", "lakes", TARN)[0]["instant"]
    expect(first.locator("time")).to_have_attribute("datetime", instant)
    expect(console.page.get_by_label("Now").locator("dd")).to_have_text(["Tarn", "15"])

    first.get_by_role("link", name=str(mere)).click()
    expect(console.heading("Mere")).to_be_visible()
    console.page.get_by_role("link", name="Query as of then").click()
    expect(console.grid).to_contain_text("Tarn12")


def test_a_long_history_opens_on_its_latest_changes(console, surveyed):
    surveyed.cli.run("db", "fork", "lakes", "tides")
    tides = "".join(f'[{{:lake/name "Tarn" :lake/depth {100 + n}}}]' for n in range(700))
    surveyed.cli.run("transact", "tides", "-", stdin=tides)
    console.open(surveyed, "tides", "history", e=TARN)
    expect(console.layers).to_have_count(300)
    assert changes_in(console.layers.first) == [(":lake/depth", "798", "799")]
    console.button("Show earlier changes").click()
    expect(console.layers).to_have_count(703)


def test_a_history_is_of_one_moment_and_offers_a_later_one(console, surveyed):
    surveyed.cli.run("db", "fork", "lakes", "rising")

    def write_first(route):
        surveyed.cli.run("transact", "rising", "-", stdin='[{:lake/name "Tarn" :lake/depth 16}]')
        route.continue_()

    console.page.route("**/pull?*", write_first, times=1)
    console.open(surveyed, "rising", "history", e=TARN)
    now = console.page.get_by_label("Now").locator("dd")
    expect(now).to_have_text(["Tarn", "15"])
    console.button("Newer data: refresh").click()
    expect(now).to_have_text(["Tarn", "16"])
    assert changes_in(console.layers.first) == [(":lake/depth", "15", "16")]


def test_an_attribute_may_be_named_like_a_member_of_every_object(console, surveyed):
    surveyed.cli.run("db", "fork", "lakes", "dams")
    forms = """[{:db/ident :constructor :db/valueType :db.type/string}]
               [{:lake/name "Mere" :constructor "beavers"}]"""
    surveyed.cli.run("transact", "dams", "-", stdin=forms)
    query = "[:find ?n (pull ?l [:lake/depth :constructor]) :where [?l :lake/name ?n] :order-by ?n]"
    console.open(surveyed, "dams", q=query).expect_cells("Mere", 31, "beavers", "Tarn", 15, "")
    console.open(surveyed, "dams", "history", e=TARN)
    expect(console.page.get_by_label("Now").locator("dd")).to_have_text(["Tarn", "15"])


def overlap(a, b):
    sides = [("x", "width"), ("y", "height")]
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in sides)


def test_the_schema_diagram_has_every_table_and_ref(console, surveyed):
    surveyed.cli.run("import", "chinook", SHARED / "data/chinook/chinook.sqlite")
    console.open(surveyed, "chinook", "schema")
    cards = console.page.get_by_role("group", name="Diagram").get_by_role("button")
    expect(cards).to_have_count(11)
    boxes = {card.get_attribute("aria-label"): card.bounding_box() for card in cards.all()}
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes.values(), 2))
    arrows = console.page.locator(".arrows title").all_text_contents()
    assert len(arrows) == 11
    for arrow in set(arrows) - {":employee/reports_to refers to employee"}:
        source, target = re.fullmatch(r":(\w+)/\w+ refers to (\w+)", arrow).groups()
        assert boxes[source]["x"] < boxes[target]["x"], arrow
    expect(console.button("playlist_track").get_by_role("img", name="key")).to_have_count(2)

    console.button("album").click()
    details = console.page.get_by_role("complementary", name="Table")
    details.get_by_role("link", name="refers to artist").click()
    details.get_by_role("link", name="Query it").click()
    expect(console.grid).to_contain_text("AC/DC")


def test_the_schema_diagram_takes_cycles_and_loose_tables(console, surveyed):
    def table(name, *targets):
        key = f"{{:db/ident :{name}/id :db/valueType :db.type/long :db/unique :db.unique/identity}}"
        ref = "{{:db/ident :{}/{} :db/valueType :db.type/ref :varve/refersTo :{}/id}}"
        return key + "".join(ref.format(name, target, target) for target in targets)

    keyless = "{:db/ident :note/text :db/valueType :db.type/string}"
    schema = table("a", "b", "c") + table("b", "c") + table("c", "a") + table("d") + keyless
    surveyed.cli.run("db", "create", "rings", "--schema", "-", stdin=schema)
    console.open(surveyed, "rings", "schema")
    cards = console.page.get_by_role("group", name="Diagram").get_by_role("button")
    expect(cards).to_have_count(5)
    expect(console.page.locator(".arrows path")).to_have_count(4)
    boxes = [card.bounding_box() for card in cards.all()]
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes, 2))


def test_the_flow_follows_a_cluster_and_its_copies(
    console, new_cluster, start_server, key_file, new_device, tmp_path
):
    west = start_server("--cluster-name", "west")
    remote = ["--cluster-name", "east", "--remote", f"west={west.address}"]
    cluster = new_cluster(*remote, "--sync-key-file", key_file)
    leader, standby = cluster.leader(), cluster.standby()
    cli = cluster.cli(leader)
    create_notes(cli)
    cli.run("sink", "add", "notes", "copy", f"sqlite:{tmp_path / 'copy.db'}")
    cli.run("dup", "add", "notes", "west")
    new_device(token("ann")).connect(leader.http).subscribe("note")

    console.open(leader, "notes", "flow")
    for node in cluster.nodes:
        expect(console.part(f"Journal node {node.address}")).to_contain_text("Up")
    expect(console.part(f"This server {leader.address}")).to_contain_text("Leader")
    expect(console.part(f"Server {standby.address}")).to_contain_text("Standby")
    expect(console.part("Sink copy")).to_contain_text("Runningup to date")
    expect(console.part("Duplication west")).to_contain_text("Streamingup to date")
    expect(console.part("Sync Devices")).to_contain_text("1 connected")
    throughput = console.page.get_by_role("region", name="Throughput")
    expect(throughput.get_by_role("listitem")).to_have_text(["notes0"])

    cli.run("dup", "pause", "notes", "west")
    for name in "abc":
        add_note(cli, name)
    cluster.nodes[0].kill()
    expect(console.part("Duplication west")).to_contain_text("Paused3 behind")
    lag = console.page.get_by_role("region", name="Lag of copies")
    expect(lag.get_by_role("listitem")).to_have_text(["copy0", "west3"])
    lines = throughput.locator(".line")
    assert lines.evaluate_all("lines => lines.some(line => line.getBBox().height > 0)"), "no peak"
    expect(console.part(f"Journal node {cluster.nodes[0].address}")).to_contain_text("Unreachable")

    console.page.goto("about:blank")
    console.open(west, "notes", "flow")
    expect(console.part("Database notes")).to_contain_text("Following")
    expect(console.part("Another cluster east")).to_be_visible()


def expect_as_text(console, place, text=MARKUP):
    expect(place).to_contain_text(text)
    expect(console.page.locator("main").locator("img, script, b")).to_have_count(0)


def test_stored_markup_is_text_in_every_view(console, server, tmp_path):
    cli = Cli(tmp_path, "--server", server.address)
    page, text, attribute = console.page, json.dumps(MARKUP), f":{MARKED_TABLE}/{MARKED_NAME}"
    schema = f"""
        {{:db/ident :page/name :db/valueType :db.type/string :db/unique :db.unique/identity}}
        {{:db/ident {attribute} :db/valueType :db.type/string :db/doc {text}}}"""
    cli.run("db", "create", "site", "--schema", "-", stdin=schema)
    cli.run("sink", "add", "site", "copy", f"sqlite:{tmp_path / 'copy.db'}")
    cli.run("sink", "wait", "site", "copy")
    with contextlib.closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        refusal = f"SELECT RAISE(ABORT, '{MARKUP}')"
        copy.execute(f"CREATE TRIGGER refuse BEFORE INSERT ON page BEGIN {refusal}; END")
    forms = f'[{{:db/id "datomic.tx" :db/doc {text}}} {{:page/name {text} {attribute} {text}}}]'
    cli.run("transact", "site", "-", stdin=forms)

    query = f"[:find (pull ?e [*]) (distinct ?v) :where [?e {attribute} ?v] [?e _ {text}]]"
    console.open(server, "site", q=query)
    expect_as_text(console, console.cells.nth(1))
    expect_as_text(console, console.cells.last, text)
    expect_as_text(console, page.get_by_role("columnheader").nth(3), attribute)
    expect_as_text(console, page.get_by_role("navigation", name="Tables"), MARKED_TABLE)
    console.cells.nth(1).click()
    expect_as_text(console, page.get_by_role("region", name="Selected value"))
    console.button("Plan").click()
    expect_as_text(console, page.get_by_role("table", name="Plan"), attribute)
    console.run(f"[:find ?e :where [?e {attribute}x]]")
    expect_as_text(console, console.alert, attribute)
    console.write("[:find ?e :where [?e ")
    page.keyboard.type(":<b")
    expect_as_text(console, console.completions.first, attribute)
    expect_as_text(console, page.locator(".cm-completionInfo"))

    console.go_to("History")
    suggestion = page.locator(".suggestions a")
    expect_as_text(console, suggestion)
    suggestion.click()
    expect_as_text(console, console.heading(MARKUP))
    expect_as_text(console, console.layers.locator(".notes"))
    assert changes_in(console.layers) == [(":page/name", "", MARKUP), (attribute, "", MARKUP)]
    expect_as_text(console, page.get_by_label("Now"))

    console.go_to("Schema")
    expect_as_text(console, console.button(MARKED_TABLE), MARKED_NAME)
    console.button(MARKED_TABLE).click()
    expect_as_text(console, page.get_by_role("complementary", name="Table"))

    console.go_to("Flow")
    expect_as_text(console, console.alert.filter(has_text="Sink copy"))

    console.open(server, MARKUP)
    expect_as_text(console, page.locator("main"))
