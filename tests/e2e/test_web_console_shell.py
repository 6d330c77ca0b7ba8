"""What surrounds the console's views: its files, the token prompt, and being empty or offline."""

import re

from harness.cli import DEPTHS, TARN, Cli, load_lakes
from playwright.sync_api import expect
from satellite.fixtures import get

pytest_plugins = ["browser.fixtures"]

VIEWS = ["Query", "History", "Schema", "Flow"]


def test_serves_its_files_under_a_strict_policy(surveyed):
    status, _, headers = get(surveyed.http, "/")
    assert status == 200
    policy = dict(rule.split(" ", 1) for rule in headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}

    status, script, headers = get(surveyed.http, "/console/console.js")
    assert (status, headers["X-Content-Type-Options"]) == (200, "nosniff")
    for tag, answer in [(headers["ETag"], (304, b"")), ('"1"', (200, script))]:
        assert get(surveyed.http, "/console/console.js", **{"If-None-Match": tag})[:2] == answer
    notices = get(surveyed.http, "/console/notices.txt")[1]
    assert b"@codemirror/view" in notices and b"SIL Open Font License" in notices
    assert get(surveyed.http, "/console/missing.js")[0] == 404


def test_a_locked_server_asks_for_a_token(console, server, tmp_path):
    cli = load_lakes(Cli(tmp_path, "--server", server.address))
    cli.run("db", "create", "private")
    cli.env["VARVE_TOKEN"] = cli.out("token", "create", "root", "--admin", "*").strip()
    secret = cli.out("token", "create", "surveyor", "--write", "lakes").strip()
    change = '[{:lake/name "Tarn" :lake/depth 9}]'
    cli.run("transact", "lakes", "-", "--token", secret, stdin=change)

    def unlock(text):
        console.page.get_by_label("Token").fill(text)
        console.button("Unlock").click()

    page = console.open(server, "lakes", "history", e=TARN).page
    for wrong in [secret[:-2], "varve_🐟"]:
        page.reload()
        unlock(wrong)
        expect(console.alert).to_contain_text("does not accept this token")
    unlock(secret)
    expect(console.layers.first.locator(".author")).to_have_text("surveyor")
    expect(console.picker.get_by_role("option")).to_have_text(["lakes"])
    page.reload()
    console.button("Sign out").click()
    expect(console.heading("This server is locked")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0

    unlock(secret)
    expect(console.heading("Tarn")).to_be_visible()
    assert secret not in page.evaluate("location.href + JSON.stringify(localStorage)")
    assert page.context.cookies() == []
    cli.run("token", "revoke", "surveyor")
    expect(console.alert).to_have_text("Your token is no longer accepted.")
    assert "Tarn" not in page.content()
    assert not any(secret[:-2] in request.url for request in console.requests)


def test_says_what_to_do_when_there_is_nothing(console, server, tmp_path):
    console.open(server)
    expect(console.heading("No databases yet")).to_be_visible()
    expect(console.picker.locator(":checked")).to_have_text("No database")
    console.go_to("Flow")
    expect(console.part(f"This server {server.address}")).to_contain_text("Serving")
    expect(console.page.get_by_role("list", name="Databases")).to_have_text("No database yet")

    Cli(tmp_path, "--server", server.address).run("db", "create", "new")
    expect(console.part("Database new")).to_be_visible()
    expect(console.picker).to_have_value("new")
    titles = ["This database is empty", "Every change is kept", "No attributes yet"]
    for view, title in zip(VIEWS, titles, strict=False):
        console.go_to(view)
        expect(console.heading(title)).to_be_visible()

    console.open(server, "gone", "schema")
    expect(console.heading("There is no database “gone”")).to_be_visible()
    console.picker.select_option("new")
    expect(console.page).to_have_url(re.compile("#/new/schema$"))


def test_says_when_the_server_is_away_and_recovers(console, server, tmp_path):
    load_lakes(Cli(tmp_path, "--server", server.address))
    console.open(server, "lakes", q=DEPTHS).expect_cells("Mere", 31, "Tarn", 14)
    server.flags += ["--http", server.http]
    server.stop()
    banner = console.page.locator(".banner")
    expect(banner).to_contain_text("The server does not answer")
    console.expect_cells("Mere", 31, "Tarn", 14)
    console.button("Run").click()
    expect(console.alert).to_contain_text("The server does not answer")

    server.start(server.address)
    expect(banner).to_be_hidden()
    console.button("Try again").click()
    console.expect_cells("Mere", 31, "Tarn", 14)


def test_follows_the_systems_theme_until_told_otherwise(console, surveyed):
    def is_dark():
        colour = console.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    console.open(surveyed)
    assert not is_dark()
    console.page.emulate_media(color_scheme="dark")
    assert is_dark()
    console.button("Switch between light and dark").click()
    console.page.reload()
    assert not is_dark()


def test_keys_reach_every_view_and_each_fits_a_phone(console, surveyed):
    page = console.page
    page.set_viewport_size({"width": 360, "height": 740})
    console.open(surveyed, "lakes", "history", e=TARN)
    expect(console.heading("Tarn")).to_be_visible()
    contents = [console.grid, console.layers.first, console.button("lake"), console.heading("Flow")]
    for number, content in enumerate(contents, start=1):
        page.keyboard.press(f"Alt+{number}")
        expect(content).to_be_visible()
        for box in page.locator("html, .bar, .workspace > :visible").all():
            assert box.evaluate("box => box.scrollWidth") <= 360, VIEWS[number - 1]
