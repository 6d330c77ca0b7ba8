"""The console's editor, grid, plan and time slider."""

import re

from harness.cli import DEPTHS, TARN
from harness.server import eventually
from playwright.sync_api import expect

pytest_plugins = ["browser.fixtures"]

TARN_DEPTH = '[:find ?d :where [?l :lake/name "Tarn"] [?l :lake/depth ?d]]'


def test_opens_on_the_first_table_whose_ids_lead_to_history(console, surveyed):
    console.open(surveyed)
    expect(console.picker).to_have_value("lakes")
    titles = console.page.get_by_role("columnheader")
    expect(titles).to_have_text(["", ":db/id", ":lake/name", ":lake/depth"])
    tarn = surveyed.cli.json("pull", "lakes", "[:db/id]", TARN)["db/id"]
    console.grid.get_by_role("link", name=str(tarn)).click()
    expect(console.heading("Tarn")).to_be_visible()
    console.page.go_back()
    expect(console.summary).to_contain_text("2 rows")


def test_runs_queries_that_links_and_the_back_button_bring_again(console, surveyed):
    console.open(surveyed, "lakes", q=TARN_DEPTH).expect_cells(15)
    console.run(DEPTHS)
    console.expect_cells("Mere", 31, "Tarn", 15)
    expect(console.editor.locator(".edn-keyword")).to_have_text([":lake/name", ":lake/depth"])
    console.page.reload()
    console.expect_cells("Mere", 31, "Tarn", 15)
    console.page.go_back()
    console.expect_cells(15)

    console.run('[:find ?l :where [?l :lake/name "Loch"]]')
    expect(console.heading("No rows")).to_be_visible()
    console.write(TARN_DEPTH)
    console.page.get_by_label("Whole history").check()
    expect(console.summary).to_contain_text("3 rows")


def test_has_a_field_for_each_input(console, surveyed):
    console.open(surveyed, "lakes", q=TARN_DEPTH).expect_cells(15)
    console.run("[:find ?n :in $ % [?d ...] :where (deep ?n ?d)]")
    expect(console.alert).to_contain_text("The input % has no value")
    rules = console.page.get_by_role("textbox", name="Input %")
    depths = console.page.get_by_role("textbox", name="Input [?d ...]")
    rules.fill("[[(deep ?n ?d) [?l :lake/depth ?d] [?l :lake/name ?n]]]")
    depths.fill("[31 #nonsense 4]")
    depths.press("Control+Enter")
    expect(depths.locator(".cm-lintRange-error")).to_have_text("#nonsense")
    depths.fill("[31 4]")
    depths.press("Control+Enter")
    console.expect_cells("Mere")
    console.page.reload()
    console.expect_cells("Mere")

    query = "{:find [?d] :in [$ ?n] :where [[?l :lake/name ?n] [?l :lake/depth ?d]]}"
    console.open(surveyed, "lakes", q=query, inputs=['"Mere"']).expect_cells(31)


def test_completes_by_the_schema_and_the_place(console, surveyed):
    console.open(surveyed, "lakes", q=TARN_DEPTH)
    expect(console.page.get_by_role("navigation", name="Tables")).to_contain_text("lake")
    for before, typed, offered in [
        ("[:find ?n ", ":wh", [":where"]),
        ("[:find (", "count", ["count", "count-distinct"]),
        ("[:find (pull ?l [", ":lake/_", [":lake/_outflow"]),
        ("[:find ?n :where [(", "upper", ["upper-case"]),
        ("[:find ?n :where (", "not", ["not", "not-join"]),
        ("[:find ?deepest :where [?l :lake/depth ", "?de", ["?deepest", "?depth"]),
        ("[:find ?n :where [?l ", ":lake/dep", [":lake/depth"]),
    ]:
        console.write(before)
        console.page.keyboard.type(typed)
        for place, label in enumerate(offered):
            expect(console.completions.nth(place)).to_have_text(label)
    expect(console.page.locator(".cm-completionInfo")).to_have_text("In metres")
    console.completions.first.click()
    expect(console.editor).to_have_text("[:find ?n :where [?l :lake/depth")


def test_marks_an_error_at_its_line_and_column(console, surveyed):
    # The server counts each fish as one column, and the browser as two.
    query = '[:find ?d\n :where [?l :lake/name "🐟🐟🐟🐟"] [?l :lake/dept ?d]]'
    console.open(surveyed, "lakes", q=query)
    expect(console.alert).to_contain_text("Did you mean :lake/depth?")
    marks = console.editor.locator(".cm-lintRange-error")
    assert "".join(marks.all_text_contents()) == "[?l :lake/dept ?d]"
    console.run(TARN_DEPTH)
    console.expect_cells(15)
    expect(marks).to_have_count(0)


def test_shows_and_sorts_numbers_exactly(console, surveyed):
    numbers = ["9007199254740993", "9007199254740992", "-9223372036854775808", "1" * 30, "0.10"]
    given = "[{} {} {} {}N {}M]".format(*numbers)
    console.open(surveyed, "lakes", q="[:find ?n :in [?n ...]]", inputs=[given])
    ascending = sorted(numbers, key=lambda text: int(text.split(".")[0]))
    console.button("?n").click()
    console.expect_cells(*ascending)
    console.button("?n").click()
    console.expect_cells(*reversed(ascending))


def test_draws_only_the_rows_in_sight(console, surveyed):
    console.open(surveyed, "lakes", q="[:find ?n :where [(range 1 30001) [?n ...]] :order-by ?n]")
    expect(console.summary).to_contain_text("First 10,000 rows")
    console.button("Load more").click()
    expect(console.summary).to_contain_text("30,000 rows")
    console.grid.press("End")
    console.grid.press("ArrowUp")
    expect(console.page.get_by_role("gridcell", selected=True)).to_have_text("29999")
    expect(console.cells.last).to_be_in_viewport()
    expect(console.page.get_by_role("region", name="Selected value")).to_contain_text("29999")
    assert console.cells.count() < 100


def test_shows_the_plan(console, surveyed):
    console.open(surveyed, "lakes", q=DEPTHS)
    console.button("Plan").click()
    lines = surveyed.cli.out("query", "lakes", DEPTHS, "--explain").splitlines()
    steps = console.page.get_by_role("table", name="Plan").locator("tbody tr")
    expect(steps).to_have_count(len(lines))
    action, pattern, rows = re.fullmatch(r"(.+?): (.+)  ~(\d+) rows?", lines[0]).groups()
    expect(steps.first.locator("> *")).to_have_text([action, pattern, rows, ""])


def test_the_slider_runs_the_query_as_of_any_t(console, surveyed):
    console.open(surveyed, "lakes", q=TARN_DEPTH).expect_cells(15)
    console.slider.fill("1")
    console.expect_cells(12)
    instant = surveyed.cli.json("history", "lakes", TARN)[0]["instant"]
    shown = instant.replace("T", " ").replace("Z", " UTC")
    expect(console.page.get_by_label("Instant")).to_have_text(shown)
    console.slider.press("ArrowRight")
    console.expect_cells(14)
    console.page.reload()
    console.expect_cells(14)
    expect(console.slider).to_have_value("2")

    moment = console.page.get_by_label("Transaction or time")
    moment.fill("2001-01-01T00:00:00Z")
    moment.press("Enter")
    expect(console.heading("No rows")).to_be_visible()
    expect(console.page.get_by_label("Instant")).to_have_text("At creation")
    console.button("Latest").click()
    console.expect_cells(15)
    assert "t=" not in console.page.url


def test_a_late_answer_never_replaces_a_newer_one(console, surveyed):
    console.open(surveyed, "lakes", q=TARN_DEPTH).expect_cells(15)
    held = []
    console.page.route("**/query?*", lambda route: held.append(route), times=1)
    console.slider.fill("1")
    eventually(lambda: console.page.wait_for_timeout(10) or held, "the query as of 1")
    console.slider.fill("2")
    console.expect_cells(14)
    held[0].fulfill(response=held[0].fetch())
    with console.page.expect_response("**/overview"):
        pass
    console.expect_cells(14)
    expect(console.summary).to_contain_text("as of t 2")


def test_offers_newer_data(console, surveyed):
    surveyed.cli.run("db", "fork", "lakes", "moving")
    console.open(surveyed, "moving", q=TARN_DEPTH).expect_cells(15)
    surveyed.cli.run("transact", "moving", "-", stdin='[{:lake/name "Tarn" :lake/depth 16}]')
    console.button("Newer data: refresh").click()
    console.expect_cells(16)
    expect(console.slider).to_have_attribute("max", "5")


def test_a_t_yet_to_come_is_the_latest(console, surveyed):
    surveyed.cli.run("db", "fork", "lakes", "early")
    console.open(surveyed, "early", q=TARN_DEPTH, t=99).expect_cells(15)
    expect(console.button("Latest")).to_be_disabled()
    assert "t=" not in console.page.url
    surveyed.cli.run("transact", "early", "-", stdin='[{:lake/name "Tarn" :lake/depth 16}]')
    expect(console.button("Newer data: refresh")).to_be_visible()


def test_rows_do_not_outlive_their_database(console, surveyed):
    def make(t):
        surveyed.cli.run("db", "fork", "lakes", "remade", "--as-of", t)

    def delete():
        surveyed.cli.run("db", "delete", "remade")

    make(3)
    console.open(surveyed, "remade", q=TARN_DEPTH).expect_cells(15)
    delete()
    expect(console.heading("There is no database “remade”")).to_be_visible()
    make(2)
    console.expect_cells(14)

    # This time the console does not see it go.
    console.page.route("**/overview", lambda route: route.abort())
    expect(console.page.locator(".banner")).to_be_visible()
    delete()
    make(1)
    console.page.unroute("**/overview")
    console.button("Newer data: refresh").click()
    console.expect_cells(12)


def test_a_tables_link_brings_its_query_back_after_an_edit(console, surveyed):
    console.open(surveyed, "lakes")
    expect(console.summary).to_contain_text("2 rows")
    console.write("[:find")
    console.page.get_by_role("navigation", name="Tables").get_by_role("link", name="lake").click()
    expect(console.editor).to_contain_text("(pull ?e [*])")


def test_doubles_look_like_doubles_and_infinities_sort_as_numbers(console, surveyed):
    given = "[44.0 ##Inf 7 ##-Inf]"
    console.open(surveyed, "lakes", q="[:find ?n :in [?n ...]]", inputs=[given])
    console.button("?n").click()
    console.expect_cells("-Inf", 7, "44.0", "Inf")


def test_a_cell_shows_spaces_and_line_breaks(console, surveyed):
    console.open(surveyed, "lakes", q="[:find ?s :in [?s ...]]", inputs=[r'[" a  b\nc" ""]'])
    console.button("?s").click()
    expect(console.page.get_by_role("columnheader").last).to_have_attribute(
        "aria-sort", "ascending"
    )
    assert console.cells.all_inner_texts() == ['""', " a  b↵c"]
