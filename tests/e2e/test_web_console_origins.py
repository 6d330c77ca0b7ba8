"""What a real browser lets another site's page do to an open server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness.cli import Cli, load_lakes

pytest_plugins = ["browser.fixtures"]

NAMES = "[:find [?n ...] :where [_ :lake/name ?n]]"

# The answer's text, which is empty if it is opaque; or null if the browser gives none.
FETCH = "([url, options]) => fetch(url, options).then((answer) => answer.text(), () => null)"

# As plain text a form sends NAME=VALUE, which is JSON if the "=" falls in a string.
SUBMIT = """(action) => {
  const make = (tag, members) => Object.assign(document.createElement(tag), members);
  const form = make("form", { action, method: "post", enctype: "text/plain" });
  form.append(make("input", { name: '[{"lake/name": "By', value: 'form"}]' }));
  document.body.append(form);
  form.submit();
}"""


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Another site</title>")

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    """Its origin differs from a server's only in the port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def try_every_way(page, site, server):
    """Gives what the page could read, and the status of the answer to its form."""
    database = f"http://{server.http}/v1/databases/lakes"
    transact = f"{database}/transact"

    def write(name, **options):
        body = json.dumps([{"lake/name": name}])
        return page.evaluate(FETCH, [transact, {"method": "POST", "body": body, **options}])

    page.goto(site)
    schema = page.evaluate(FETCH, [f"{database}/schema", {}])
    assert not write("By no-cors", mode="no-cors")
    receipt = write("By fetch", headers={"Content-Type": "application/json"})
    with page.expect_response(lambda it: it.request.is_navigation_request()) as form:
        page.evaluate(SUBMIT, transact)
    page.wait_for_url(transact)
    return schema, receipt, form.value.status


def test_another_origins_page_can_use_a_server_only_if_listed(chromium, site, server, tmp_path):
    cli = load_lakes(Cli(tmp_path, "--server", server.address))
    with chromium.new_page() as page:
        assert try_every_way(page, site, server) == (None, None, 403)
        assert sorted(cli.json("query", "lakes", NAMES)) == ["Mere", "Tarn"]

        server.flags += ["--http-origin", site]
        server.restart()
        schema, receipt, status = try_every_way(page, site, server)
    assert ":lake/depth" in schema
    assert (json.loads(receipt)["t"], status) == (4, 200)
    added = ["By fetch", "By no-cors", "By=form"]
    assert sorted(cli.json("query", "lakes", NAMES)) == [*added, "Mere", "Tarn"]
