"""What users type: sizes, names, settings, sweep files and records."""

import json
import re
from pathlib import Path

import pytest

import coldbench
from coldbench.config import settings, tomlfile
from coldbench.defences.lookup import split
from coldbench.errors import InputError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario
from coldbench.sizes import parse_size
from coldbench.sweeps.sweep import Sweep, expand

STORED = Path(__file__).parents[1] / "format-1"


@pytest.mark.parametrize(
    ("text", "mib"),
    [
        ("512M", 512),
        ("512 MiB", 512),
        ("2g", 2048),
        (" 1.5 GB ", 1536),
        ("512\u00a0mb", 512),
        ("524288K", 512),
        (536870912, 512),
    ],
)
def test_sizes_are_read_as_people_write_them(text, mib):
    assert parse_size(text) == mib << 20


@pytest.mark.parametrize("text", ["", "M", "-1G", "1,5G", "512 Mibs", "1e3M", True, "9" * 5000])
def test_what_is_not_a_size_is_refused(text):
    with pytest.raises(ValueError, match="write it like 512M"):
        parse_size(text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"defence": "noen"}, "unknown defence 'noen'; did you mean 'none'?"),
        ({"attack": "coldboot"}, "did you mean 'cold-boot'?"),
        ({"state": "aslep"}, "state: unknown value 'aslep'; did you mean 'asleep'?"),
        ({"memory": "512"}, "did you mean '512M'?"),
        ({"cpus": 0}, "cpus: input should be greater than or equal to 1, not 0"),
        ({"settings": {"decya": 1}}, "unknown setting 'decya'; did you mean 'decay'?"),
        ({"settings": {"decay": "30"}}, "decay: input should be less than or equal to 1"),
        ({"settings": {"decay": "nan"}}, "decay: input should be a finite number"),
        ({"settings": {"decay": 0.1, "seconds": 5}}, "either decay or seconds"),
        ({"settings": {"temperature": -50}}, "temperature has no effect without seconds"),
        ({"defence": "toy", "settings": {"mutant": "skipwipe"}}, "did you mean 'skip-wipe'?"),
        ({"defence": "toy+toy"}, "names one defence twice"),
        ({"defence": "toy+none"}, "cannot share one guest"),
        ({"defence": "none+v2/mine.toml"}, "write ./ before a path that starts so"),
        ({"attack": "dma", "settings": {"implant": True}}, "no implant is known for this defence"),
        ({"attack": "bus-snoop"}, "the defence sends no secret to a TPM"),
        ({"defence": "toy", "attack": "flip", "state": "awake"}, "makes sense only asleep"),
        ({"attack": "dma", "machine": "bochs"}, "cannot run on bochs"),
    ],
)
def test_a_bad_run_is_refused_before_anything_is_made(toys, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        coldbench.run(**{"defence": "none", "attack": "cold-boot"} | arguments)
    assert not toys
    assert not Path("runs").exists()


def test_a_linux_guest_is_refused_too_little_memory():
    with pytest.raises(InputError, match="memory: none needs 256M or more"):
        resolve(Scenario(defence="none", attack="dma", memory="128M"))


def test_settings_are_typed_and_a_resolved_scenario_resolves_to_itself(toys):
    given = settings.parse(["toy.tags = no", "seconds=5", "stripe=32 KiB"])
    scenario = resolve(Scenario(defence="toy", attack="cold-boot", settings=given)).scenario
    assert [scenario.settings[key] for key in ("tags", "seconds", "stripe")] == [False, 5, 32768]
    assert resolve(scenario).scenario == scenario


@pytest.mark.parametrize("pairs", [["decay"], ["=1"], ["decay=0.1", "decay=0.2"]])
def test_a_setting_needs_one_key_and_one_value(pairs):
    with pytest.raises(InputError):
        settings.parse(pairs)


def test_a_key_that_two_owners_share_needs_its_owners_name(toy_classes):
    owners = dict.fromkeys("ab", toy_classes["toy"].settings_type)
    shares = settings.distribute({"b.tags": "off"}, owners)
    assert (shares["a"].tags, shares["b"].tags) == (True, False)
    with pytest.raises(InputError, match=r"did you mean '[ab].tags'"):
        settings.distribute({"tags": "off"}, owners)


def test_a_plus_sign_in_a_path_joins_no_defences():
    assert split("none+/c++/a+b.toml+tresor") == ["none", "/c++/a+b.toml", "tresor"]
    assert split("my def+v2/evict.toml") == ["my def+v2/evict.toml"]
    assert split("c++.toml+x+y.toml") == ["c++.toml", "x+y.toml"]
    assert split("noen+tresor") == ["noen", "tresor"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1", "unknown key 'seed'; did you mean 'seeds'?"),
        ('defences = ["none", "nome"]', "defences[2]: unknown defence 'nome'; did you mean 'none'"),
        ('attacks = "DMA"', "attacks[1]: unknown attack 'DMA'; did you mean 'dma'?"),
        ('memory = "512 X"', "memory[1]: '512 X' is not a size; write it like 512M"),
        ("# nothing", "the file is empty"),
        ("seeds = []", "seeds: "),
        ("format = 2", "format: this coldbench reads format 1, not 2"),
        ("[settings]\ndecai = 0.1", "settings: unknown setting 'decai'; did you mean 'decay'?"),
        ("[settings]\ndecay = [0.1, 7]", "settings: decay: input should be less than or equal"),
        ("seeds = [1, 2", "not valid TOML"),
        ("a = " + "[" * 100_000, "not valid TOML"),
        ("#" * (2 << 20), "larger than the limit of 1M"),
        (f"seeds = {list(range(9000))}", "this makes "),
        ('defences = "none"\nattacks = "bus-snoop"', "nothing in this sweep can run"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_sweep_names_the_file_the_key_and_the_nearest_right_name(toys, text, message):
    Path("sweep.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(f"sweep.toml: {message}")):
        coldbench.matrix("sweep.toml")
    assert not Path("runs").exists()


def test_a_sweep_saved_on_windows_is_the_same_sweep(tmp_path):
    text = (STORED / "sweep.toml").read_text()
    file = tmp_path / "sweep.toml"
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert tomlfile.load(file, Sweep) == tomlfile.load(STORED / "sweep.toml", Sweep)
    file.write_text(text, encoding="utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        tomlfile.load(file, Sweep)


def test_a_sweep_of_format_1_still_means_the_same_runs():
    plans = expand(tomlfile.load(STORED / "sweep.toml", Sweep)).plans
    found = [
        (s.seed, s.attack, s.settings.get("decay", s.settings.get("iommu")), s.memory >> 20)
        for s in (plan.scenario for plan in plans)
    ]
    each = [("cold-boot", 0), ("cold-boot", 0.1), ("dma", False), ("dma", True)]
    assert found == [(seed, attack, value, 256) for seed in (1, 2) for attack, value in each]


def test_a_record_of_format_1_still_opens_and_resolves():
    record = coldbench.load_run(STORED)
    assert (record.status, record.scenario.seed) == ("expected", 1)
    assert record.secret("disk-key").verdict == "protected"
    assert record.boot("control").finding("app-data").longest_match == 64
    assert resolve(record.scenario).scenario.settings.items() >= record.scenario.settings.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a run record"),
        ("[]", "it has no `format`"),
        (json.dumps({"format": 2}), "has format 2; this coldbench reads 1"),
        (json.dumps({"format": 1}), "the key 'scenario' is missing"),
    ],
)
def test_what_is_not_a_record_is_refused(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        coldbench.replay(tmp_path)
