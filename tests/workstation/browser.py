"""Chromium, kept off the network, and people who use the page in it."""

import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

from tests.commands import start

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PASSWORD = "correct horse battery"
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


def launch(playwright, *arguments):
    return playwright.chromium.launch(executable_path=find_chromium(), args=[*QUIET, *arguments])


@contextmanager
def serving(settings, log_file):
    """Run `parfocal up`, and give the link that it prints."""
    with (
        log_file.open("w") as log,
        start(settings, "up", "--port", 0, stdout=subprocess.PIPE, stderr=log) as server,
    ):
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def signing_in(browser, link):
    """Give a function that signs someone in. No page of theirs may have a fault."""

    def sign_in(name, **options):
        people.append(one := Person(browser, link.split("#")[0], **options))
        stack.callback(one.context.close)
        one.fill(name=name, password=PASSWORD)
        return one

    people = []
    with ExitStack() as stack:
        yield sign_in
    assert [fault for one in people for fault in one.faults] == []


class Person:
    def __init__(self, browser, url, elsewhere=(), **options):
        options = {"viewport": {"width": 1366, "height": 768}} | options
        self.context = browser.new_context(**options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.faults = []
        origins = (re.match(r"http://[^/]+", url)[0], *elsewhere)
        self.page.on("pageerror", self.faults.append)
        self.page.on(
            "request", lambda r: any(one in r.url for one in origins) or self.faults.append(r.url)
        )
        self.page.goto(url)

    def open(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()

    def go(self, place):
        self.page.goto(f"{self.page.url.partition('#')[0]}#/{place}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def fill(self, **fields):
        """Fill in the form on show by its fields' names, and submit it."""
        form = self.page.locator("dialog form, .gate form")
        expect(form).to_be_visible()
        for name, value in fields.items():
            field = form.locator(f"[name={name}]")
            if isinstance(value, list):
                for box in field.all():
                    box.set_checked(box.get_attribute("value") in value)
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(value)
            else:
                field.fill(value)
        form.locator("[type=submit]").click()
        expect(form).to_be_hidden()

    def choose(self, button, path):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files(path)

    def type_command(self, text):
        self.page.get_by_label("Command", exact=True).fill(text)
        self.page.keyboard.press("Enter")

    def sees(self, text, within="body"):
        expect(self.page.locator(within).first).to_contain_text(text)

    def on_screen(self, svg, x, y):
        """Where a point of a drawing is in the window."""
        script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
        point = self.page.locator(svg).evaluate(script, [x, y])
        return point["x"], point["y"]

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()
