"""What a long job shows on standard error."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

JOB = """
from coldbench import progress
progress.show()
progress.stage("before")
with progress.counting("boots", 3) as advance:
    for name in ("first", "[bold]second", "third"):
        progress.stage(name)
        advance()
progress.stage("after")
"""


def test_a_terminal_gets_a_bar_with_what_is_left():
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "COLUMNS": "100", "LANG": "C.UTF-8"}
    with subprocess.Popen([sys.executable, "-c", JOB], stderr=theirs, env=environment) as job:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", 0) as terminal, suppress(OSError):  # EIO ends a terminal.
            while piece := terminal.read(4096):
                shown += piece
    assert job.returncode == 0
    for text in ("s] before", "2 of 3 boots left", "1 of 3 boots left", "[bold]second", "s] after"):
        assert text.encode() in shown
    assert b"s] first" not in shown


def test_a_log_gets_a_line_for_each_stage_and_no_bar():
    log = subprocess.run([sys.executable, "-c", JOB], stderr=subprocess.PIPE, text=True).stderr
    stages = [line.partition(" s] ")[2] for line in log.splitlines()]
    assert stages == ["before", "first", "[bold]second", "third", "after"]
