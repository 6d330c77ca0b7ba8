"""The pages' fenced examples, and which tests follow them.

An example is named by its page and a *mark*: some text that no other example there has.
"""

import re

import pytest
from harness.server import ROOT

FOLLOWED = []  # (page, mark), filled in as the tests are imported


def pages():
    found = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]
    return sorted(str(path.relative_to(ROOT)) for path in found)


def examples_in(text):
    """Each example's text, by the number of its first line."""
    fences = re.finditer(r"^ *(```+|~~~+).*\n((?:.*\n)*?) *\1$", text, re.MULTILINE)
    return {text.count("\n", 0, fence.start()) + 1: fence[2] for fence in fences}


class Example:
    def __init__(self, page, mark):
        found = [e for e in examples_in((ROOT / page).read_text()).items() if mark in e[1]]
        assert len(found) == 1, f"{len(found)} examples of {page} have {mark!r}"
        ((line, self._text),) = found
        self.place = f"{page}:{line}"
        self.was_read = False

    @property
    def text(self):
        self.was_read = True
        return self._text

    def filled(self, blanks):
        """Its text with what a reader would put in, such as a password."""
        text = self.text
        for blank, value in blanks.items():
            assert blank in text, f"{self.place} has no {blank!r}"
            text = text.replace(blank, value)
        return text


def follows(page, *marks):
    """Gives a test these examples, as the fixture `examples`."""
    FOLLOWED.extend((page, mark) for mark in marks)
    return pytest.mark.parametrize("examples", [(page, marks)], indirect=True, ids=[page])
