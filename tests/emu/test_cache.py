import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coldbench.emu import manifest
from coldbench.emu.cache import cache_root, cached, entry, scratch_of
from coldbench.emu.upkeep import keep_newest, prune_cache, show_cache
from coldbench.errors import BrokenError, InputError

HALF_A_BUILD = """
import signal
from coldbench.emu.cache import cached

def recipe(build):
    (build.out / "half").touch()
    print(flush=True)
    signal.pause()

cached("thing", ["1"], recipe)
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path / "cache"))


def whole(build):
    build.run("touch", build.out / "whole")


def names(folder):
    return [path.name for path in folder.iterdir()]


def test_builds_that_start_together_run_once():
    builds = []

    def recipe(build):
        builds.append(build)
        whole(build)

    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: cached("thing", ["1"], recipe), range(8)))
    assert len(builds) == 1
    assert [names(folder) for folder in folders] == [["whole"]]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_is_done_again_from_the_start(ending):
    command = [sys.executable, "-c", HALF_A_BUILD]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as builder:
        assert builder.stdout.readline() == b"\n"
        builder.send_signal(ending)
    assert names(cached("thing", ["1"], whole)) == ["whole"]


def test_a_failed_build_shows_its_log_and_is_not_kept():
    with pytest.raises(BrokenError, match=r"(?s)building thing failed; see .*\.log.*\nno disk"):
        cached("thing", ["1"], lambda build: build.run("sh", "-c", "echo no disk; false"))
    assert names(cached("thing", ["1"], whole)) == ["whole"]


def test_a_missing_tool_is_named():
    with pytest.raises(BrokenError, match="needs no-such-compiler"):
        cached("thing", [], lambda build: build.run("no-such-compiler"))


def test_the_key_is_the_sources_content_wherever_they_lie(tmp_path):
    def built_from(place, text):
        source = tmp_path / place / "source"
        source.mkdir(parents=True)
        (source / "main.c").write_text(text)
        return cached("thing", [source], whole)

    assert built_from("here", "a") == built_from("there", "a") != built_from("edited", "b")


def nested(build):
    (build.out / "sub").mkdir()
    (build.out / "sub/file").write_text("content")
    (build.out / "link").symlink_to("nowhere")


def empty_all(folder):
    for file in (folder / "sub/file", manifest.path_of(folder)):
        file.write_text("")


def delete_all(folder):
    for file in (folder / "sub/file", manifest.path_of(folder)):
        file.unlink()


@pytest.mark.parametrize(
    "harm",
    [
        lambda folder: (folder / "sub/file").unlink(),
        lambda folder: (folder / "sub/file").write_text(""),
        lambda folder: (folder / "sub/file").write_text("cont"),
        lambda folder: (folder / "link").unlink(),
        lambda folder: shutil.rmtree(folder / "sub"),
        shutil.rmtree,
        empty_all,
        delete_all,
    ],
)
def test_a_damaged_entry_is_built_again(harm):
    harm(cached("thing", [], nested))
    folder = cached("thing", [], nested)
    assert (folder / "sub/file").read_text() == "content" and (folder / "link").is_symlink()
    assert cached("thing", [], pytest.fail) == folder


def test_an_entry_without_a_manifest_is_kept_and_watched_from_then_on():
    folder = cached("thing", [], nested)
    manifest.path_of(folder).unlink()
    assert cached("thing", [], pytest.fail) == folder
    (folder / "sub/file").write_text("")
    assert (cached("thing", [], nested) / "sub/file").read_text() == "content"


@pytest.mark.parametrize("character", " :,$#%='\n")
@pytest.mark.parametrize("linked", [False, True])
def test_a_path_that_build_tools_cannot_take_is_refused(tmp_path, monkeypatch, character, linked):
    path = tmp_path / f"my{character}cache"
    (tmp_path / "link").symlink_to(path)
    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path / "link" if linked else path))
    with pytest.raises(InputError, match=f"has {re.escape(repr(character))}.*COLDBENCH_CACHE"):
        cached("thing", [], whole)
    assert not path.exists()


def test_make_works_at_a_path_with_every_character_that_is_allowed(tmp_path, monkeypatch):
    def recipe(build):
        (build.work / "Makefile").write_text("$(O)/whole:\n\ttouch $@\n")
        build.run("make", f"O={build.out}")

    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path / "zoë@a.b_c-d+e~1"))
    assert names(cached("thing", [], recipe)) == ["whole"]


def aged(name, days):
    folder = cached(name, [], nested)
    os.utime(manifest.path_of(folder), (time.time() - days * 24 * 3600,) * 2)
    return folder


def command(*words):
    program = Path(sys.executable).with_name("coldbench")
    return subprocess.check_output([program, "cache", *words], text=True)


def test_pruning_takes_the_old_the_damaged_and_the_abandoned_and_nothing_else():
    old, fresh, reused, broken = aged("old", 31), aged("new", 29), aged("used", 31), aged("bad", 0)
    cached("used", [], pytest.fail)
    (broken / "sub/file").unlink()
    abandoned = scratch_of(entry("killed", []))
    (abandoned / "work").mkdir(parents=True)
    (cache_root() / "my-notes").mkdir()
    assert f"{broken.name} is damaged: sub/file is missing" in command()

    removed = {each["name"] for each in json.loads(command("--prune", "--json"))["removed"]}
    assert removed == {old.name, broken.name, f"building/{abandoned.name}"}
    assert {each.name for each in show_cache()} == {fresh.name, reused.name}
    assert "holds 0 entries" in command("--prune", "--days", "0")
    assert sorted(names(cache_root())) == ["building", "manifests", "my-notes"]


def test_pruning_leaves_a_build_that_is_under_way():
    def recipe(build):
        whole(build)
        assert prune_cache(0) == []

    assert names(cached("thing", [], recipe)) == ["whole"]


def test_only_the_entries_of_a_name_that_were_used_last_are_kept():
    other, *made = (cached(name, [str(n)], whole) for n, name in enumerate(["other", *["few"] * 3]))
    for used, folder in enumerate([other, made[1], made[0], made[2]]):
        os.utime(manifest.path_of(folder), (used, used))
    keep_newest("few", 2)
    assert [folder.exists() for folder in (other, *made)] == [True, True, False, True]


def test_ninjas_steps_are_counted_for_a_progress_bar(caplog, monkeypatch, tmp_path):
    def recipe(build):
        rules = "rule touch\n  command = touch $out\nbuild a: touch\nbuild b: touch a\n"
        (build.work / "build.ninja").write_text(rules)
        build.run("ninja")

    monkeypatch.setenv("COLDBENCH_CACHE", str(tmp_path))
    with caplog.at_level("DEBUG", "coldbench.progress"):
        cached("thing", ["1"], recipe)
    counts = [message for message in caplog.messages if "steps" in message]
    assert counts == [f"{done} of 2 steps of thing" for done in (0, 1, 2, 2)]
