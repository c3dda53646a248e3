"""A toy machine and defence, for the rules of evidence without an emulator; and real processes."""

import random
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Literal

import psutil
import pytest

from coldbench.attacks.base import ATTACKS, Ability, Attack, Exposure
from coldbench.config.settings import Settings
from coldbench.defences.base import DEFENCES, WIPED, CheckClaim, Claim, Defence
from coldbench.emu.memory import Memory, MemoryImage, Range, Region
from coldbench.errors import BrokenError
from coldbench.runner import instants, worker
from coldbench.runner.boot import perform
from coldbench.secrets import Secret, decoys
from coldbench.systems.steps import Do, Look
from coldbench.systems.victim import Victim

SIZE = 1 << 16
DATA, KEY, STACK = 0x1000, 0x2000, Region("stack", 0x3000, 0x100)
NO_RESUME = "a flipped bit does not resume"


class ToySettings(Settings):
    fault: Literal[
        "none",
        "fragment",
        "in-video",
        "decoy",
        "empty-image",
        "short-image",
        "missing-image",
        "key-unconfirmed",
        "key-withheld",
        "harmless-mutants",
        "loses-data",
        "modest",
    ] = "none"
    tags: bool = True


class ToyVictim(Victim):
    """It is its own machine."""

    has_screen = True

    def __init__(self, defence, scenario, directory):
        super().__init__(self, directory, scenario.seed)
        self.fault = getattr(defence.settings, "fault", "none")
        self.mutant = None if self.fault == "harmless-mutants" else defence.mutant
        self.defence, self.scenario = defence, scenario
        self.data, self.key = scenario.random_bytes("data", 32), random.randbytes(16)
        self.ram, self.video = bytearray(SIZE), bytearray(SIZE)
        self.ram[DATA : DATA + 32] = self.data
        self.running = threading.RLock()
        self.memories = [Memory(name, (Range(0, SIZE),)) for name in ("ram", "video")]

    def sleep(self):
        if isinstance(self.defence, Toy) and self.mutant != "skip-range":
            self.ram[DATA : DATA + 32] = random.randbytes(32)

    def slip(self):
        if self.mutant == "skip-wipe":
            self.ram[KEY : KEY + 16] = self.ram[STACK.address : STACK.address + 16] = self.key
        if self.fault == "fragment":
            self.ram[-8:] = self.data[5:13]
        if self.fault == "in-video":
            self.video[64:96] = self.data
        if self.fault == "decoy":
            self.ram[:16] = decoys(self.scenario)[0].value[:16]

    def dump(self, directory):
        ram, video = directory / "ram.raw", directory / "video.raw"
        ram.write_bytes(self.ram[: {"empty-image": 0, "short-image": SIZE // 2}.get(self.fault)])
        video.write_bytes(self.video)
        if self.fault == "missing-image":
            ram.unlink()
        return tuple(MemoryImage(path.stem, path, (Range(0, SIZE),)) for path in (ram, video))

    @contextmanager
    def paused(self):
        with self.running:
            yield

    def chips(self):
        for memory, content in zip(self.memories, (self.ram, self.video), strict=True):
            memory.write(0, content)
        return self.memories

    def work(self, *, heavy):
        time.sleep(0.001)

    def secrets(self):
        if self.fault == "key-unconfirmed":
            raise BrokenError("the key does not decrypt the known page")
        own = [] if self.fault == "key-withheld" else [Secret(self.key, "key")]
        return [Secret(self.data, "data"), *own, *super().secrets()]

    def read(self, address, size):
        return bytes(self.ram[address : address + size])

    def wiped(self):
        return [STACK]

    def exposure(self):
        return Exposure(unencrypted=(STACK,))

    def versions(self):
        return {"toy": Toy.version}

    def emulated(self):
        return ("Everything.",)

    def screenshot(self, path):
        path.write_bytes(b"screen")

    def intact(self):
        return self.fault != "loses-data"


class Off(Defence):
    summary = "No defence."
    victim_type = ToyVictim

    def claims(self, scenario, attack):
        return [Claim("data", "leaked")] if Ability.READ_RAM in attack.can else []

    @contextmanager
    def boot(self, scenario, attack, directory):
        victim = self.victim_type(self, scenario, directory)
        yield victim
        for memory in victim.memories:
            memory.close()


class Toy(Off):
    settings_type = ToySettings
    mutants = ("skip-wipe", "skip-range", "no-tags")
    version = "1"

    def last_steps(self, scenario):
        return [Do("slipping", ToyVictim.slip)]

    def claims(self, scenario, attack):
        if Ability.READ_RAM not in attack.can:
            return [CheckClaim(NO_RESUME, self.settings.tags, "no-tags")]
        if scenario.state == "awake" or self.settings.fault == "modest":
            return [Claim("data", "leaked")]
        own = [Claim("key", "protected", "skip-wipe"), CheckClaim(WIPED, True, "skip-wipe")]
        return [Claim("data", "protected"), *own]


class Flip(Attack):
    summary = "Flip a bit."
    can = Ability.WRITE_RAM
    checks = (NO_RESUME,)
    states = ("asleep",)
    disturbs = True

    def check(self, name, target):
        return target.defence.settings.tags and target.mutant != "no-tags"


class AgentSettings(Settings):
    keeps: bool = False
    loads: bool = True


class Agent(Off):
    """A program that loads a token of its own, and wipes it when it is locked."""

    settings_type = AgentSettings
    states = ("awake",)

    def claims(self, scenario, attack):
        return [Claim("token", "leaked", look="loaded"), Claim("token", "protected", look="locked")]

    def steps(self, scenario):
        token = scenario.random_bytes("token", 32)

        def put(victim, value, really):
            if really:
                victim.ram[KEY : KEY + 32] = value

        return [
            Do(
                "loading",
                lambda v: put(v, token, self.settings.loads),
                plants=[Secret(token, "token")],
            ),
            Look("loaded"),
            Look("unclaimed"),
            Do("locking", lambda v: put(v, bytes(32), not self.settings.keeps)),
            Look("locked"),
        ]


@pytest.fixture
def register(monkeypatch):
    """Give a registry an entry point, for this test."""
    return lambda registry, name, value: monkeypatch.setitem(
        registry.entries, name, [EntryPoint(name, value, "")]
    )


@pytest.fixture
def toys(monkeypatch, register, tmp_path):
    """Put the toys in the registries, and run boots in this process. Returns the boots made."""
    monkeypatch.chdir(tmp_path)
    register(DEFENCES, "none", f"{__name__}:Off")
    register(DEFENCES, "toy", f"{__name__}:Toy")
    register(DEFENCES, "agent", f"{__name__}:Agent")
    register(ATTACKS, "flip", f"{__name__}:Flip")
    monkeypatch.setattr(instants, "MEAN_GAP", 0)
    made = []

    def in_this_process(job, report, cancelled):
        made.append(job.boot)
        return perform(job.boot, job.directory, keep_images=job.keep_images)

    monkeypatch.setattr(worker, "_supervise", in_this_process)
    return made


@pytest.fixture
def toy_classes():
    return {"off": Off, "toy": Toy, "victim": ToyVictim}


@pytest.fixture
def launch(tmp_path):
    """Start a program of our environment. It is killed after the test."""
    with ExitStack() as stack:

        def launch(program, *words, **options):
            command = [Path(sys.executable).with_name(program), *words]
            options = {"cwd": tmp_path, "stdout": subprocess.PIPE} | options
            process = stack.enter_context(psutil.Popen(command, **options))
            stack.callback(lambda: process.poll() is None and process.kill())
            return process

        yield launch


@pytest.fixture
def emulator_below():
    """Wait for a process to have an emulator among its descendants, and return that."""

    def emulator_below(process, timeout=900):
        deadline = time.monotonic() + timeout
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(psutil.NoSuchProcess):
                for child in process.children(recursive=True):
                    if child.name().startswith("qemu-system") and "-kernel" in child.cmdline():
                        return child
            time.sleep(0.05)
        pytest.fail("no emulator was started")

    return emulator_below
