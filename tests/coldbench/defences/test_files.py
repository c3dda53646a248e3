"""Defence files: what they become, and what a mistake in one is told."""

import codecs
from pathlib import Path

import pytest

from coldbench.defences.files.driver import load_defence
from coldbench.defences.luks_suspend import LuksSuspend
from coldbench.emu.guest import CommandError, GuestFile
from coldbench.errors import InputError
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario

LUKS_SUSPEND = LuksSuspend.files[0]
CLAIM = '[[claims]]\nstate = "asleep"\nprotects = ["disk-key"]\n'


@pytest.fixture
def write(tmp_path):
    def write(body="", claims=CLAIM, head="format = 1\n"):
        path = tmp_path / "mine.toml"
        path.write_text(f"{head}{body}\n{claims}")
        return path

    return write


def plan(path, attack="cold-boot", **fields):
    return resolve(Scenario(defence=str(path), attack=attack, **fields))


def protected(*arguments, **fields):
    return [c.name for c in plan(*arguments, **fields).claims if c.expected == "protected"]


def spec_of(path):
    resolved = plan(path)
    return resolved.new_stack().linux[0].guest_spec(resolved.scenario)


def test_a_claim_covers_only_its_state_and_attacks(write):
    path = write(claims='[[claims]]\nstate = "awake"\nattacks = "dma"\nprotects = "password"\n')
    assert plan(path, "dma").scenario.state == "awake"
    assert protected(path, "dma") == ["password"]
    assert protected(path, "dma", state="asleep") == protected(path, "cold-boot") == []
    assert len(plan(path, "dma").claims) == 5


def test_an_attack_that_reads_no_memory_is_refused(write):
    with pytest.raises(InputError, match="makes no sense"):
        plan(write(), "bus-snoop")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"body": "pakages = []"}, "unknown key 'pakages'; did you mean 'packages'"),
        ({"body": '[commands]\nbefore_sleep = "x"'}, "commands: .*did you mean 'before-sleep'"),
        ({"body": '[commands]\narm = {rnu = "x"}'}, r"commands.arm\[1\]: .*mean 'run'"),
        ({"body": '[commands]\nhost = "true"'}, "commands: unknown key 'host'"),
        ({"body": 'packages = "./local.deb"'}, r"packages\[1\]: .*not the name of one Debian"),
        ({"body": 'keymap = "DE"'}, "keymap: .*did you mean 'de'"),
        ({"body": '[kernel]\nimage = "mine.tom"'}, "kernel.image: .*did you mean 'mine.toml'"),
        ({"body": '[kernel]\nimage = "/boot/vmlinuz"'}, "kernel.image: .* is absolute"),
        ({"body": '[kernel]\nmodules-folder = "."'}, "kernel: modules-folder needs the image"),
        ({"body": '[[files]]\npath = "/a"'}, r"files\[1\]: give either source or text"),
        ({"body": '[[files]]\npath = "../a"\ntext = ""'}, r"files\[1\].path: .*cannot name"),
        ({"claims": CLAIM.replace("disk-", "disk_")}, r"claims\[1\].protects\[1\]: .*'disk-key'"),
        ({"claims": CLAIM + 'attacks = "coldboot"'}, r"claims\[1\].attacks\[1\]: .*'cold-boot'"),
        ({"claims": ""}, "the key 'claims' is missing"),
        ({"body": "[secrets.password]"}, "secrets.password.*: the name 'password' is taken"),
        ({"body": "[secrets.a]\nkind = 'rsa'\nsize = 9"}, "secrets.a: .* kind rsa has no size"),
        ({"body": "[[steps]]\nrun = 'x'\nlook = 'y'"}, r"steps\[1\]: a step has one of run, do"),
        ({"body": "[[steps]]\nlook = 'y'"}, r"steps\[1\]: say what this look leaks or protects"),
        ({"body": "[secrets.token]\n[[steps]]\nrun = 'x'\nstdin = 'tokn'"}, ".*mean 'token'"),
        ({"body": "[secrets.a]\n[[steps]]\nlook = 'y'\nprotects = 'a'"}, "nothing shows that a"),
        ({"body": "secrets.a.file = 'mine.toml'"}, "the secret a is among its files too"),
        ({"head": ""}, "the key 'format' is missing"),
        ({"head": "format = 2\n"}, "format: this coldbench reads format 1, not 2"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(write, parts, message):
    with pytest.raises(InputError, match=f"mine.toml: {message}"):
        load_defence(write(**parts))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('[kernel]\nload = "dm_cript"', "kernel.load: .*did you mean dm_crypt"),
        ('[[modules]]\nsource = "mine.ko"', "modules: .*mine.ko is not a kernel module"),
    ],
)
def test_a_mistake_that_only_the_build_can_find_names_its_key_too(write, tmp_path, body, message):
    (tmp_path / "mine.ko").write_text("not built")
    with pytest.raises(InputError, match=f"mine.toml: {message}"):
        spec_of(write(body))


def test_a_file_saved_on_windows_means_the_same(tmp_path):
    saved = tmp_path / "saved.toml"
    saved.write_bytes(codecs.BOM_UTF8 + LUKS_SUSPEND.read_bytes().replace(b"\n", b"\r\n"))
    assert load_defence(saved).described == load_defence(LUKS_SUSPEND).described


def test_scripts_are_made_runnable_and_data_is_left_alone(write, tmp_path):
    (tmp_path / "run.sh").write_bytes(codecs.BOM_UTF8 + b"#!/bin/sh\r\ntrue\r\n")
    (tmp_path / "data").write_bytes(b"a\r\n")
    path = write(
        '[[files]]\npath = "/bin/run"\nsource = "run.sh"\n'
        '[[files]]\npath = "/mnt/vault/d/data"\nsource = "data"\n'
    )
    assert spec_of(path).files == (GuestFile("bin/run", b"#!/bin/sh\ntrue\n", executable=True),)
    assert spec_of(path).volume_files == (GuestFile("d/data", b"a\r\n"),)
    assert load_defence(path).files == (path, tmp_path / "run.sh", tmp_path / "data")


@pytest.mark.guest
def test_a_command_that_fails_midway_stops_the_run_and_is_named(write, coldbench_victim):
    path = write('[commands]\ninstall = ["true", """\nmisspelt\ntrue"""]')
    with pytest.raises(CommandError, match=r"mine.toml: commands.install\[2\]: .*misspelt"):
        coldbench_victim(path, memory="256M", cpus=1)


def test_a_defence_of_format_1_still_means_the_same():
    path = Path(__file__).parents[1] / "format-1/defence.toml"
    spec = spec_of(path)
    assert (spec.keymap, spec.kernel_args) == ("de", ("init_on_free=1",))
    assert "attr" in spec.packages
    assert [file.path for file in spec.files] == ["usr/local/bin/forget"]
    assert protected(path, "warm-reboot") == ["file-data"]
    assert protected(path, "dma") == []
    assert [command.run for command in load_defence(path).described.commands.before_sleep] == [
        "sync",
        "forget",
    ]
