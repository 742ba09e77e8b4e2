"""A person at the page in Chromium, who works by keyboard alone."""

import csv
import io

from playwright.sync_api import expect

REFRESH_MS = 3000
MAX_TABS = 400


class Visitor:
    def __init__(self, page, url):
        self.page, self.url, self.troubles = page, url, []
        page.on("dialog", lambda dialog: (self.troubles.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", self.troubles.append)
        page.on("console", self._note_violation)
        page.on("request", self._note_stranger)
        page.clock.install()

    def _note_violation(self, message):
        if "Content Security Policy" in message.text:
            self.troubles.append(message.text)

    def _note_stranger(self, request):
        if not request.url.startswith(self.url):
            self.troubles.append(request.url)

    def __call__(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def open(self, path=""):
        response = self.page.goto(self.url + path)
        self._check_width()
        return response

    def _check_width(self):
        """Neither the page nor a part of it may need scrolling sideways."""
        too_wide = self.page.evaluate(
            """[...document.querySelectorAll("html, section")]
            .filter(part => part.scrollWidth > part.clientWidth).map(part => part.id || "html")"""
        )
        assert too_wide == [], self.page.url

    def tab_to(self, target):
        element = target.element_handle()
        for _ in range(MAX_TABS):
            if element.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def press(self, target, key):
        self.tab_to(target)
        self.page.keyboard.press(key)

    def fill(self, label, text):
        """Typing also chooses from a list, and fills a date as month, day and year."""
        self.tab_to(self.page.locator("label", has_text=label).locator("input, select"))
        self.page.keyboard.type(text)

    def follow(self, target):
        """Follow a link or send a form. A text names a link or a button."""
        if isinstance(target, str):
            target = self.page.locator("a, button").filter(has_text=target).first
        with self.page.expect_navigation():
            self.press(target, "Enter")
        self._check_width()

    def search(self, text):
        self.tab_to(field := self.page.get_by_role("searchbox"))
        self.page.keyboard.press("Control+A")
        self.page.keyboard.type(text)
        self.follow(field)

    def download(self, text):
        with self.page.expect_download() as download:
            self.press(self("a", text), "Enter")
        return download.value.path().read_text(encoding="utf-8-sig")

    def download_rows(self, text="Plain CSV"):
        return list(csv.DictReader(io.StringIO(self.download(text))))

    def await_refresh(self, check):
        """Skip the page's waits between refreshes until the check passes."""
        for _ in range(100):
            self.page.clock.fast_forward(REFRESH_MS)
            try:
                return check(500)
            except AssertionError:
                continue
        return check(500)

    def await_text(self, selector, text):
        self.await_refresh(lambda ms: expect(self(selector)).to_contain_text(text, timeout=ms))

    def await_notice(self, selector):
        self.await_refresh(lambda ms: expect(self(selector)).to_be_in_viewport(timeout=ms))

    def facts(self):
        labels, values = (self(name).all_inner_texts() for name in ("dt", "dd"))
        return dict(zip(labels, values, strict=True))
