"""Names that are read from the C++ source."""

import re


def _code(root):
    folders = (root / "src", root / "connectors")
    return "\n".join(path.read_text() for folder in folders for path in folder.rglob("*.cc"))


def environment(root):
    code = _code(root)
    yield from re.findall(r'"((?:VARVE|AWS)_[A-Z0-9_]+)"', code)
    yield from re.findall(r'\b(?:getenv|environment)\("(\w+)"\)', code)


def metric_names(root):
    return set(re.findall(r'"((?:varve|process)_[a-z_]+)",\s+"', _code(root)))


def error_codes(root):
    numbers = re.findall(r"^  (k\w+) = (\d+),", (root / "include/varve/error.h").read_text(), re.M)
    names = dict(
        re.findall(r'Code::(k\w+):\s+return "(\w+)"', (root / "src/base/error.cc").read_text())
    )
    return [f"{names[constant]} = {number}" for constant, number in numbers]


def _declared(line):
    """The name that a line of a header declares, if any."""
    line = re.sub(r"\[\[\w+\]\]|<.*?>+", " ", line)
    found = re.match(r"[^(]*?(operator\S+?(?=\()|~?\w+) *(?:[({;,=]|: \S+ \{)", line)
    return found and found[1]


def _public_names(header):
    """Relies on clang-format: a declaration is indented by two spaces for each enclosing type."""
    scopes, is_public = [], [True]
    for line in re.sub(" *//.*", "", header).splitlines():
        depth = len(line) - len(line.lstrip())
        if line.strip() in ("public:", "private:", "protected:"):
            is_public[-1] = line.strip() == "public:"
        elif line.strip() == "};" and depth == 2 * len(scopes) - 2:
            scopes.pop()
            is_public.pop()
        elif depth == 2 * len(scopes) and not line.startswith(("#", "namespace", "}")):
            name = _declared(line)
            if name and name[0] != "~" and name != "operator=" and all(is_public):
                yield "::".join([*scopes, name])
            if re.match(r" *(class|struct|enum) .*\{$", line):
                scopes.append(name)
                is_public.append(not line.lstrip().startswith("class"))


def library(root):
    for path in (root / "include").rglob("*.h"):
        yield f"#include <{path.relative_to(root / 'include')}>"
        yield from _public_names(path.read_text())
