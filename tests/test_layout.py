"""The rules in docs/architecture.md on which part may use which, and the manual's links."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ANYWHERE = {"errors", "host", "progress", "sizes"}
MAY_IMPORT = {
    "analysis": {"analysis"},
    "emu": {"emu"},
    "attacks": {"attacks", "emu", "native"},
}
MAY_INCLUDE = {
    "firmware": ("firmware/",),
    "firmware/lib": ("firmware/lib/",),
    "firmware/arm": ("firmware/arm/", "firmware/lib/"),
    "attacks": ("attacks/", "firmware/"),
    "payload/crypto": ("payload/crypto/",),
    "payload/tpm": ("payload/tpm/", "payload/crypto/"),
    "payload/hypnoguard/unlock": ("payload/", "firmware/lib/"),
    "payload": ("payload/", "firmware/"),
}
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_python_imports_only_from_below(folder):
    used = {
        (str(path.relative_to(ROOT)), name.split(".")[1])
        for path in (ROOT / folder).rglob("*.py")
        for name in imports(path)
        if name.startswith("coldbench.")
    }
    assert used
    assert [use for use in used if use[1] not in MAY_IMPORT[folder] | ANYWHERE] == []


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_c_includes_only_from_below(folder):
    used = {
        (str(path.relative_to(ROOT)), name)
        for pattern in ("*.[chS]", "*.inc")
        for path in (ROOT / folder).rglob(pattern)
        for name in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
        if (ROOT / name).exists()
    }
    assert used
    assert [use for use in used if not use[1].startswith(MAY_INCLUDE[folder])] == []


def test_every_link_in_the_manual_leads_somewhere():
    links = {
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    }
    assert links
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []
