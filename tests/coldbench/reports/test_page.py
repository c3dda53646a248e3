"""The page in a browser, used as a reader would use it."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import coldbench
from coldbench.cli import main
from coldbench.records.following import Exemption, Followed, Residue
from coldbench.show import as_json

RECORD = Path(__file__).parents[1] / "format-1/run.json"
WIPES = Path(__file__).parents[3] / "examples/wipes"
SWEEP = """
defences = ["none", "toy", "agent"]
attacks = ["cold-boot", "flip"]
settings = { fault = ["none", "fragment", "harmless-mutants"], instants = 2 }
"""
RED = """[...document.querySelectorAll('body *')].filter(each => {
    const style = getComputedStyle(each);
    return [style.color, style.fill, style.borderLeftColor].includes('rgb(192, 28, 28)');
}).length"""


@pytest.fixture
def matrix(toys):
    """The report on a matrix in which one run breaks its claim, and others prove nothing."""
    Path("sweep.toml").write_text(SWEEP)
    coldbench.matrix("sweep.toml", out="out", jobs=1)
    return coldbench.report("out")


def recorded(folder, change=lambda record: None):
    record = json.loads(RECORD.read_text())
    change(record)
    (folder / "run.json").write_text(json.dumps(record))
    return coldbench.report(folder).html


def follow(page, link):
    """Click a link, and wait until the browser has scrolled to what it leads to."""
    target = link.get_attribute("href")[1:]
    link.click()
    reached = """id => {
        const at = document.getElementById(id), top = at.getBoundingClientRect().top;
        return at.checkVisibility() && top >= 0 && top < innerHeight;
    }"""
    page.wait_for_function(reached, arg=target)


def test_the_first_screen_answers_in_words_and_what_is_expected_is_not_red(tmp_path, in_browser):
    with in_browser(recorded(tmp_path)) as page:
        assert page.inner_text("h1") == "4 of 5 secrets leaked"
        assert page.locator("header dt").all_inner_texts() == [
            "What was attacked",
            "What leaked",
            "How we know",
        ]
        assert "it did find disk-key with the protection off" in page.inner_text("header")
        box = page.locator("header").bounding_box()
        assert box["y"] + box["height"] < 800
        assert page.evaluate(RED) == 0
        assert "`" not in page.inner_text("body")


def test_a_cell_leads_to_its_run_and_a_verdict_to_its_copies_and_its_control(matrix, in_browser):
    with in_browser(matrix.html, unfolded=False) as page:
        assert page.locator("details.run[open]").count() == 0
        follow(page, page.locator(".grid a.unexpected").first)
        run = page.locator("details.run[open]")
        assert "fault=fragment" in run.locator("summary").first.inner_text()
        assert "Leaked, though expected to be protected: data." in run.inner_text()
        follow(page, run.locator(".secrets a:has(.wrong)"))
        assert run.locator(".copies tbody td").all_inner_texts()[:3] == [
            "0xfff8",
            "8 bytes",
            "bytes",
        ]
        follow(page, run.get_by_role("link", name="found on a build broken on purpose"))
        assert "Found: data and key." in page.inner_text("figure:target")
        assert page.evaluate(RED) > 0


def test_the_list_says_what_leaked_and_an_invalid_run_protects_nothing(matrix, in_browser):
    with in_browser(matrix.html) as page:
        assert page.inner_text(".subject").endswith("toy and agent against cold-boot and flip")
        results = page.locator(".run > summary .result").all_inner_texts()
        assert {"data leaked", "data and key did not leak", "This run proves nothing"} <= set(
            results
        )
        assert 'At "loaded", token leaked; at "locked", token did not leak' in results
        assert page.locator(".run.invalid").count() > 0
        assert page.locator(".run.invalid .protected").count() == 0


def test_the_downloads_work_when_only_the_page_was_sent(matrix, tmp_path, in_browser):
    sent = Path(shutil.copy(matrix.html, tmp_path / "sent.html"))
    with in_browser(sent) as page:
        for name in ("grid.csv", "grid.svg"):
            with page.expect_download() as download:
                page.click(f"a[download='{name}']")
            assert download.value.suggested_filename == name
            assert download.value.path().read_bytes() == Path("out/report", name).read_bytes()
        offered = page.eval_on_selector_all("a[download]", "all => all.map(a => a.download)")
    assert sorted(offered) == sorted(file.name for file in matrix.files if file.suffix != ".md")


def test_a_replay_command_copied_from_the_page_repeats_the_run(
    matrix, in_browser, monkeypatch, capsys
):
    with in_browser(matrix.html, unfolded=False) as page:
        follow(page, page.get_by_role("link", name="data and key did not leak").first)
        page.locator(".run[open] pre", has_text="replay").click()
        line = page.evaluate("getSelection().toString()")
    monkeypatch.chdir("out")
    monkeypatch.setattr("sys.argv", shlex.split(line))
    monkeypatch.setattr("coldbench.progress.show", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as ended:
        main()
    said = capsys.readouterr().out
    assert ended.value.code == 0
    assert "data and key did not leak" in said and "Every verdict is as recorded" in said


def test_a_narrow_window_shows_every_cell_with_its_attacks_name(matrix, in_browser):
    with in_browser(matrix.html, unfolded=False) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        cells = page.eval_on_selector_all(
            ".grid td:has(a), .grid [scope=row]",
            """all => all.map(each => [
                each.getBoundingClientRect().left, each.getBoundingClientRect().right,
                getComputedStyle(each, '::before').content])""",
        )
        assert all(0 <= left < right - 80 and right <= 390 for left, right, _ in cells)
        assert {'"cold-boot"', '"flip"'} <= {name for _, _, name in cells}


def test_print_shows_all_evidence_and_every_command(matrix, in_browser):
    hidden = "all => all.filter(each => !each.checkVisibility()).length"
    with in_browser(matrix.html, unfolded=False) as page:
        assert page.eval_on_selector_all("pre, table, figure", hidden) > matrix.runs
        page.emulate_media(media="print")
        assert page.eval_on_selector_all("pre, table, figure", hidden) == 0
        page.emulate_media(media="screen")


def test_a_run_shows_holders_writers_residue_exemptions_ranges_and_controls(tmp_path, in_browser):
    piece = Residue(0x2000, 9, "a stack", ("spill", "main"), ("read", "spill"))
    followed = json.loads(as_json(Followed("read", 72, (piece,), (Exemption("seal", 2, 64),))))
    place = {"address": 0x1234, "length": 16, "form": "hex", "bits": 128, "image": "ram"}

    def change(record):
        first, second = record["secrets"] = record["secrets"][:2]
        second["control"] = record["boots"][-1]["name"] = "mutant-no-wipe"
        first |= {"verdict": "suspect", "basis": "following", "followed": followed}
        second |= {
            "verdict": "leaked",
            "places": [place | {"holder": "sshd", "writer": ["f", "g"]}],
        }
        record["status"] = "unexpected"
        record["boots"][0]["unencrypted"] = [["the loader", 0x900000, 0x910000]]
        record["boots"][-1]["flaw"] = "It skips a wipe."

    with in_browser(recorded(tmp_path, change)) as page:
        assert page.inner_text("h1") == "password leaked, and disk-key is suspect"
        assert "Taken as public: the output of seal." in page.inner_text("header")
        rows = [row.split("\t") for row in page.locator(".places tbody tr").all_inner_texts()]
        assert rows == [
            ["0x2000", "9 bytes", "a stack", "spill\nfrom main", "read → spill"],
            ["seal", "2", "64"],
            ["0x1234", "16 bytes", "hex", "sshd", "f\nfrom g"],
            ["the loader", "0x900000", "64 KiB"],
        ]
        drawn = page.text_content(".fluid")
        assert "the loader: 64 KiB at 0x900000" in drawn
        assert drawn.count("password") == 2 and "Control: broken on purpose" in drawn
        assert "It skips a wipe." in page.inner_text(".machines")


def test_an_audit_shows_what_its_control_build_leaked_and_how_that_differs(tmp_path, in_browser):
    def change(record):
        record["secrets"] = [record["secrets"][0] | {"control": "mutant-control"}]
        record["boots"][1] |= {"name": "mutant-control", "flaw": "It has `linux-old`."}

    with in_browser(recorded(tmp_path, change)) as page:
        assert page.inner_text("h1") == "disk-key did not leak"
        said = page.inner_text("header")
        assert "did find disk-key on the control build.\nIt has linux-old." in said
        assert "says nothing of them: password, app-data" in said
        copies = coldbench.load_run(tmp_path).boots[1].finding("disk-key").places
        shown = page.locator(".copies code").all_inner_texts()
        assert shown == [hex(copy.address) for copy in copies] != []


def test_a_watch_has_its_answer_and_the_writer_of_each_copy(tmp_path, in_browser):
    for name, flags in (("leaky", []), ("fixed", ["-DFIXED"])):
        subprocess.run(
            ["cc", "-O2", "-g", *flags, WIPES / "memset.c", "-o", tmp_path / name], check=True
        )
        (tmp_path / f"{name}.json").write_text(as_json(coldbench.watch([str(tmp_path / name)])))
    masked = json.loads((tmp_path / "fixed.json").read_text()) | {"status": "suspect"}
    followed = Followed("read", 72, (Residue(0x2000, 9, "the heap", ("mask",)),))
    masked["secrets"][0] |= {"verdict": "suspect", "basis": "following", "followed": followed}
    (tmp_path / "masked.json").write_text(as_json(masked))
    with in_browser(coldbench.report(tmp_path).html) as page:
        assert page.inner_text("h1") == (
            "Of 3 programs, 1 wiped every secret, 1 left a secret in memory and "
            "1 left data made from a secret"
        )
        copies, residue = page.locator(".run.unexpected .places").all_inner_texts()
        assert "from sign" in copies and "0x2000\t9 bytes\tthe heap\tmask" in residue
