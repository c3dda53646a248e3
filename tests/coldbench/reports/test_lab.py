"""`coldbench notebooks`, against the JupyterLab that it starts."""

import http.client
import json
import socket
import time
from pathlib import Path

import coldbench
from coldbench.reports.samples import VARIABLE

RESULTS = Path(__file__).parents[1] / "format-1"
NAMES = ["leakage.ipynb", "papers.ipynb", "performance.ipynb"]


def test_a_notebook_that_the_user_changed_is_kept(tmp_path):
    first, *others = coldbench.notebooks(tmp_path)
    assert [file.name for file in (first, *others)] == NAMES
    first.write_text("mine")
    coldbench.notebooks(tmp_path)
    assert first.read_text() == "mine"


def test_one_command_serves_the_notebooks_on_the_given_results(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    # The socket's name is relative to the notebooks' folder, since a full one can be too long.
    options = ("no-browser", "allow-root", "ServerApp.sock=lab", "IdentityProvider.token=t")
    quiet = "--lab=--LabApp.extension_manager=readonly"
    words = ["notebooks", RESULTS / "run.json", quiet, *(f"--lab=--{each}" for each in options)]
    lab = launch("coldbench", *words)
    assert lab.stdout.readline().endswith(b"leakage.ipynb\n")
    monkeypatch.chdir(tmp_path / "coldbench-notebooks")
    with socket.socket(socket.AF_UNIX) as probe:
        while probe.connect_ex("lab"):  # It says that it runs before it listens.
            assert lab.poll() is None
            time.sleep(0.1)
    assert lab.environ()[VARIABLE] == str(RESULTS.resolve() / "run.json")

    def get(path):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        with connection.sock:
            connection.sock.connect("lab")
            connection.request("GET", path, headers={"Authorization": "token t"})
            reply = connection.getresponse()
            return reply.getheader("Location") or reply.read()

    assert get("/").startswith("/lab/tree/leakage.ipynb")
    for name in NAMES:
        cells = json.loads(get(f"/api/contents/{name}"))["content"]["cells"]
        assert any("reports.stored_or_sampled" in cell["source"] for cell in cells)
