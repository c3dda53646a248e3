"""Real guests under Hypnoguard, small so that they seal quickly."""

import json
from contextlib import contextmanager

import pytest

import coldbench
from coldbench.runner.plan import resolve
from coldbench.scenario import Scenario

SMALL = "256M"


def scenario(*, memory=SMALL, cpus=2, state=None, system="small", firmware="bios", **settings):
    dashed = {name.replace("_", "-"): value for name, value in settings.items()}
    machine = {"memory": memory, "cpus": cpus, "system": system, "firmware": firmware}
    return {**machine, "state": state, "seed": 1, "settings": dashed}


class Rig:
    """Every machine has seed 1, so the shared run's controls hold for its secrets too."""

    def __init__(self, folders):
        self._folders = folders

    def plan(self, attack="cold-boot", **options):
        return resolve(Scenario(defence="hypnoguard", attack=attack, **scenario(**options)))

    @contextmanager
    def boot(self, attack="cold-boot", **options):
        """An armed guest, awake, that has been through one sleep."""
        with self.plan(attack, **options).start(self._folders.mktemp("guest")) as victim:
            yield victim

    def run(self, attack, **options):
        out = self._last_out = self._folders.mktemp("run")
        return coldbench.run("hypnoguard", attack, **scenario(**options), out=out)

    def last_wake(self, run, check):
        """What Hypnoguard said last, in the latest run's defended boot for a check."""
        (boot,) = (b for b in run.boots if check in b.checks and b.name.endswith("defended"))
        return (
            (self._last_out / boot.directory / "serial.log").read_text().rpartition(" sealed ")[2]
        )

    def leaks(self, victim, images=None):
        """The names of the secrets in RAM and video memory now, or in the given images."""
        leaked = set()
        for image in images or victim.machine.dump(victim.directory):
            secrets = victim.secrets()
            found = coldbench.scan(image.path, secrets, raw=True).secrets
            leaked |= {
                secret.name for secret, hit in zip(secrets, found, strict=True) if hit.leaked
            }
            image.path.unlink()
        return leaked

    @staticmethod
    def status(victim):
        return json.loads(victim.guest.run("hypnoguard status --json").output)

    @staticmethod
    def verdicts(run):
        assert run.status == "expected", run.reasons
        return {secret.name: secret.verdict for secret in run.secrets}


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    return Rig(tmp_path_factory)
