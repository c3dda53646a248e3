"""The notebooks on real results, and the report on those same results."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jupytext
import pytest
from nbconvert.preprocessors import ExecutePreprocessor

import coldbench
from coldbench import reports
from coldbench.reports import samples

NOTEBOOKS = Path(__file__).parents[3] / "notebooks"

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the notebooks work, and so share their samples."""
    return tmp_path_factory.mktemp("notebooks")


@pytest.fixture(autouse=True)
def no_stored_results(monkeypatch):
    monkeypatch.delenv(samples.VARIABLE, raising=False)


@pytest.fixture
def sampled(folder, monkeypatch):
    monkeypatch.chdir(folder)
    reports.stored_or_sampled(*samples.SAMPLES)
    return folder / samples.FOLDER


def executed(name, folder):
    """All the HTML that a notebook shows."""
    notebook = jupytext.read(NOTEBOOKS / f"{name}.py")
    ExecutePreprocessor(timeout=1800).preprocess(notebook, {"metadata": {"path": str(folder)}})
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    return "".join(output.get("data", {}).get("text/html", "") for output in outputs)


def charts(html):
    return "\n".join(re.findall(r'<img src="data:image/svg[^"]*" alt="([^"]*)"', html))


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("leakage", ["Physical memory", "chance", "recovery", "lifetime", "fades"]),
        ("performance", ["beside their peers", "scales", "delay", "aeskeyfind", "TRESOR"]),
    ],
)
def test_a_notebook_makes_real_results_and_draws_them(folder, name, wanted):
    html = executed(name, folder)
    assert ("None of the 8 secrets leaked" in html) == (name == "leakage")
    drawn = charts(html)
    assert [title for title in wanted if title not in drawn] == []


def test_the_papers_notebook_judges_stored_results_and_runs_nothing(sampled, tmp_path, monkeypatch):
    monkeypatch.setenv(samples.VARIABLE, f"{sampled / 'run'}:{sampled / 'seal/256M.json'}")
    html = executed("papers", tmp_path)
    assert re.search(r"Goal G1((?!</tr>).)*>reproduced<", html, re.DOTALL)
    assert re.search(r"CTR on one core((?!</tr>).)*GB/s \(native", html, re.DOTALL)
    assert not any(tmp_path.iterdir())


def test_every_chart_says_where_and_in_what_unit_and_the_page_stands_alone(
    sampled, tmp_path, in_browser
):
    written = coldbench.report(sampled, out=tmp_path / "out")
    drawings = [file for file in written.files if file.suffix == ".svg"]
    assert len(drawings) >= 12
    for file in drawings:
        texts = [each.text for each in ElementTree.parse(file).findall(".//{*}text")]
        assert len([t for t in texts if re.match("Native|Emulated", t)]) == 1, file.name
        assert file.stem == "grid" or any(re.search(r" \(\S+\)$", t) for t in texts), file.name
        assert file.with_suffix(".csv").read_text().count("\n") > 1
    with in_browser(Path(shutil.copy(written.html, tmp_path))) as page:
        assert page.locator("a[download$='.svg']").count() == len(drawings)
