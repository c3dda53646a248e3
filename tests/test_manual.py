"""The README and the tutorial, followed by an ordinary user who has installed the wheel.

Fenced `sh` and `python` blocks run in order. A `toml` block that starts with `# NAME` is saved as
that file. A command's comment may say `exits N`; if it speaks of minutes or hours, the command is
only parsed, and so is every `make` but `make demo`. The wheel stands in for `pip install .`.
"""

import json
import os
import pwd
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from coldbench.analysis.keys.expansion import schedule
from coldbench.emu.cache import cache_root

ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")
DEBIANS_PYTHON = "/usr/bin/python3"
HEAVY = {"angr", "dask", "distributed", "ipykernel", "jupyter-core", "jupytext", "matplotlib"}

FENCE = re.compile(r"^```(sh|python|toml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class User:
    """Works in `home`, and can neither see the checkout nor write to the installation."""

    home: Path
    account: dict
    done: set = field(default_factory=set)

    def run(self, command, status=0):
        path = f"{self.home}/.venv/bin:/usr/bin:/bin"
        environment = {"HOME": str(self.home), "PATH": path, "LANG": "C.UTF-8"}
        environment["PYTHONPYCACHEPREFIX"] = f"{self.home}/.bytecode"
        if not self.account:
            environment["COLDBENCH_CACHE"] = str(cache_root())
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1800,
            **self.account,
        )
        assert result.returncode == status, f"{command}\n{result.stdout}\n{result.stderr}"
        return result

    def uv(self, *words):
        return subprocess.check_output([UV, "--quiet", *words], cwd=self.home, text=True)

    def install(self, extra=""):
        (wheel,) = self.home.glob("dist/*.whl")
        self.uv("pip", "install", "--python", ".venv/bin/python", f"{wheel}{extra}")

    def follow(self, page):
        """Do as a page says. Returns how many steps it has."""
        blocks = FENCE.findall(page)
        for kind, text in blocks:
            if kind == "python":
                self.run(f"python -c {shlex.quote(text)}")
            elif kind == "sh":
                for line in text.replace("\\\n", " ").splitlines():
                    self._command(line)
            elif name := re.match(r"# (\S+\.toml)\n", text):
                (self.home / name[1]).write_text(text)
        return len(blocks)

    def _command(self, line):
        command, _, comment = (part.strip() for part in line.partition(" # "))
        if command == "make demo":
            if command not in self.done:
                self.run("make --old-file=setup demo")
            self.done.add(command)
        elif command.endswith("pip install ."):
            self.run("coldbench --version")
        elif command.startswith("make "):
            self.run(f"{command} --dry-run")
        elif re.search(r"\b(minutes?|hours?)\b", comment):
            self.run(f"{command} --help")
        else:
            status = re.search(r"exits (\d)", comment)
            self.run(command, int(status[1]) if status else 0)


def _copy_sources(into):
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (into / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, into / name, follow_symlinks=False)


def _hand_over(home):
    """Root becomes `nobody`, who gets what is already built: hard links, where those will do."""
    nobody = pwd.getpwnam("nobody")
    owner = nobody.pw_uid, nobody.pw_gid

    def share(source, copy):
        found = Path(source).stat()
        if found.st_mode & stat.S_IROTH and found.st_dev == home.stat().st_dev:
            os.link(source, copy)
        else:
            os.chown(shutil.copy2(source, copy), *owner)

    for built in cache_root().glob("*-*/"):
        shutil.copytree(built, home / ".cache/coldbench" / built.name, True, copy_function=share)
    for folder, _, _ in os.walk(home):
        os.chown(folder, *owner)
    return {"user": owner[0], "group": owner[1], "extra_groups": []}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The wheel is built from the sdist, so both must be whole. It has no extra yet."""
    sources = tmp_path_factory.mktemp("sources")
    _copy_sources(sources)
    with tempfile.TemporaryDirectory(prefix="coldbench-user-") as folder:
        home = Path(folder)
        shutil.copytree(sources / "examples", home / "examples")
        shutil.copy(sources / "Makefile", home)
        user = User(home, _hand_over(home) if os.geteuid() == 0 else {})
        user.uv("build", "--python", DEBIANS_PYTHON, "--out-dir", "dist", sources)
        user.uv("venv", "--python", DEBIANS_PYTHON, ".venv")
        user.install()
        yield user
        if (home / "runs").exists():  # A failure's logs outlive the user's folder.
            logs = tmp_path_factory.mktemp("manual") / "runs"
            shutil.copytree(home / "runs", logs, ignore=shutil.ignore_patterns("*.raw", "*.img"))


@pytest.fixture(scope="module")
def user(base):
    base.install("[report]")
    base.run("coldbench setup")
    return base


def test_the_base_install_scans_and_holds_nothing_heavy(base):
    packages = json.loads(base.uv("pip", "list", "--python", ".venv/bin/python", "--format=json"))
    names = {package["name"] for package in packages}
    assert "coldbench" in names and not names & HEAVY
    key = bytes(range(100, 116))
    (base.home / "image.raw").write_bytes(bytes(4096) + schedule(key) + bytes(4096))
    assert key.hex() in base.run("coldbench scan image.raw").stdout
    assert "coldbench[report]" in base.run("coldbench report .", status=3).stderr


def test_the_base_install_watches_with_no_compiler_or_other_program(base):
    base.run("cc -O2 -g examples/wipes/memset.c -o leaky")
    assert "#1 sign" in base.run("PATH=.venv/bin coldbench watch -- ./leaky", status=1).stdout


def test_the_sdist_has_the_sources_and_no_binary(base):
    with tarfile.open(*base.home.glob("dist/*.tar.gz")) as sdist:
        names = sdist.getnames()
    assert any(name.endswith("coldbench/payload/hypnoguard/wake.c") for name in names)
    assert not [name for name in names if name.endswith((".so", ".pyc"))]


@pytest.mark.parametrize(
    "page",
    [
        "```sh\ncoldbench no-such-command\n```",
        "```sh\ncoldbench --version  # exits 1\n```",
        "```sh\ncoldbench matrix --no-such-option  # 40 minutes\n```",
        "```sh\nmake no-such-target\n```",
        "```python\nfrom coldbench import no_such_name\n```",
    ],
)
def test_a_wrong_page_is_noticed(base, page):
    with pytest.raises(AssertionError):
        base.follow(page)


@pytest.mark.guest
def test_the_demo_attacks_hypnoguard_and_ends_with_a_report(user):
    user.follow("```sh\nmake demo\n```")
    record = user.home / "runs/demo/run.json"
    assert json.loads(record.read_text())["status"] == "expected"
    assert record.stat().st_uid != 0
    assert "hypnoguard against cold-boot" in record.with_name("report.html").read_text()


@pytest.mark.guest
def test_the_installed_package_has_the_notebooks(user):
    user.run("coldbench notebooks --write-only && test -s coldbench-notebooks/leakage.ipynb")
    assert "coldbench[notebooks]" in user.run("coldbench notebooks", status=3).stderr


@pytest.mark.guest
@pytest.mark.parametrize("page", ["README.md", "docs/guide/tutorial.md"])
def test_the_page_can_be_followed(user, page):
    assert user.follow((ROOT / page).read_text()) > 0
