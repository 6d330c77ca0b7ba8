"""The console in one tab, as a user sees it."""

from urllib.parse import quote, urlencode

from playwright.sync_api import expect


class Console:
    """It notes whatever no test may cause, in `offences`."""

    def __init__(self, page):
        self.page = page
        self.origin = None
        self.requests = []
        self.offences = []
        page.on("request", self._note_request)
        page.on("console", self._note_message)
        page.on("pageerror", lambda error: self.offences.append(f"uncaught: {error}"))
        page.on("dialog", lambda dialog: (self.offences.append("a dialog"), dialog.dismiss()))

        self.editor = page.get_by_role("textbox", name="Query", exact=True)
        self.output = page.get_by_role("region", name="Output")
        self.summary = self.output.locator(".summary")
        self.grid = page.get_by_role("grid")
        self.cells = page.get_by_role("gridcell")
        self.slider = page.get_by_role("slider")
        self.completions = page.get_by_role("listbox").locator(".cm-completionLabel")
        self.picker = page.get_by_role("combobox", name="Database")
        self.alert = page.get_by_role("alert")
        self.layers = page.get_by_role("list", name="Changes").get_by_role("article")

    def open(self, server, database="", view="query", **parameters):
        """`inputs` is the parameter `in`."""
        self.origin = f"http://{server.http}/"
        parameters["in"] = parameters.pop("inputs", [])
        path = f"{quote(database, safe='')}/{view}"
        self.page.goto(f"{self.origin}#/{path}?{urlencode(parameters, doseq=True)}")
        return self

    def go_to(self, view):
        self.page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()

    def write(self, text):
        """Replaces the query, as by pasting."""
        self.editor.press("Control+a")
        self.page.keyboard.insert_text(text)

    def run(self, text):
        self.write(text)
        self.editor.press("Control+Enter")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def heading(self, name):
        return self.page.get_by_role("heading", name=name, exact=True)

    def part(self, name):
        """Of the picture of the flow."""
        return self.page.get_by_role("listitem", name=name, exact=True)

    def expect_cells(self, *texts):
        expect(self.cells).to_have_text([str(text) for text in texts])

    def _note_request(self, request):
        self.requests.append(request)
        if not request.url.startswith(self.origin):
            self.offences.append(f"a request to {request.url}")

    def _note_message(self, message):
        # The browser reports what the Content-Security-Policy refuses here. So it does a request
        # that fails, which tests cause on purpose.
        if message.type != "error" or message.text.startswith("Failed to load resource"):
            return
        # Typing over highlighted text can make the browser itself try to keep the colour.
        by_script = ".js" in message.location["url"]
        if by_script or not message.text.startswith("Applying inline style"):
            self.offences.append(f"{message.text} (at {message.location['url']})")
