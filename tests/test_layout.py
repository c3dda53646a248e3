"""Which part may use which, as docs/internals/architecture.md says; and the manual's links."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"errors", "host", "progress", "show", "sizes"},
    {"analysis", "emu"},
    {"config", "toolchain"},
    {"attacks", "ciphers"},
    {"scenario"},
    {"secrets", "records"},
    {"following"},
    {"systems"},
    {"defences"},
    {"runner", "proofs"},
    {"sweeps", "forensics", "toolchain.installation"},
    {"bench"},
    {"reports", "defences.bench"},
    {"defences.paper"},
    {"testing"},
    {"cli", "plugins", "pytest_plugin"},
]
"""From the lowest. A part may import only itself and the layers below its own."""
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


def part_of(module):
    """The entry of LAYERS that a module belongs to; None for a name of the public API."""
    top, *rest = module.split(".")[1:]
    parts = [f"{top}.{name}" for name in rest[:2]] + [top]
    return next((part for part in parts if any(part in layer for layer in LAYERS)), None)


def test_python_imports_only_from_the_layers_below():
    level = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    used = set()
    for top in (ROOT / "coldbench").iterdir():
        for path in (top, *top.glob("**/*")):
            if path.suffix == ".py" and top.name != "__init__.py":
                user = part_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
                assert user, f"{path} is in no layer"
                names = (name for name in imports(path) if name.startswith("coldbench."))
                used |= {(user, part_of(name), path.name) for name in names if part_of(name)}
    assert len(used) > len(level)
    assert sorted(use for use in used if use[0] != use[1] and level[use[0]] <= level[use[1]]) == []


def test_the_package_has_at_most_12_modules_of_its_own():
    assert len(list(ROOT.glob("coldbench/*.py"))) <= 12


def test_no_driver_tests_an_attacks_class_or_parses_the_scenarios_name():
    drivers = [path for path in ROOT.glob("coldbench/defences/*/*.py") if path.stem != "paper"]
    forbidden = re.compile(r"isinstance\(attack|scenario\.defence|scenario\.attack ==")
    assert drivers and [path for path in drivers if forbidden.search(path.read_text())] == []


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
