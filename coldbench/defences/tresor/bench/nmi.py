"""An NMI before each instruction of the key load: what it saves, for how long, and what stays."""

from collections.abc import Iterator
from dataclasses import dataclass

from coldbench.bench.base import Figure, Options, Row, compare
from coldbench.defences.tresor.bench.victims import booted, search_memory
from coldbench.emu.guest.planting import read_from_disk
from coldbench.emu.qemu.debugger import Debugger, debugging
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.errors import BrokenError

EXPOSURE = "nmi: instructions for which 8 bytes of the key are in RAM"
LEAKS = "nmi: places in the key load where it leaves a key behind"

_SYMBOLS = ("tresor_load_key", "tresor_load_key_end", "asm_exc_nmi", "exc_nmi")
_FRAME = 512  # Below the top of the NMI's stack; it holds the saved registers.
_MOST_STEPS = 500
_WORD = 8


@dataclass(frozen=True)
class Delivery:
    """What came of one NMI."""

    offset: int
    """Of the interrupted instruction, from the start of the key load."""
    exposure: int
    """Instructions for which the saved frame held a word of the key, up to a limit."""
    leaked: bool
    """Whether RAM held any of the key once the NMI had returned."""


def _exposure(debugger: Debugger, handler: int, key: bytes) -> int:
    """Step from the NMI's first instruction until its frame has no word of the key."""
    words = [key[at : at + _WORD] for at in range(0, len(key), _WORD)]
    bottom, exposed = debugger.rsp - _FRAME, 0
    while exposed < _MOST_STEPS:
        debugger.step()
        frame = debugger.read(bottom, _FRAME)
        if any(word in frame for word in words):
            exposed += 1
        elif exposed or debugger.rip == handler:
            break
    return exposed


def deliveries(mutant: str | None = None) -> list[Delivery]:
    """Interrupt one read of a file, which must still come out right."""
    with booted("tresor", cpus=1, **({"mutant": mutant} if mutant else {})) as victim:
        guest, machine = victim.guest, victim.machine
        assert isinstance(machine, QemuMachine)
        (key,) = (secret for secret in victim.secrets() if secret.name == "disk-key")
        table = guest.run(f"grep -wE '{'|'.join(_SYMBOLS)}' /proc/kallsyms").output
        symbols = {line.split()[2]: int(line.split()[0], 16) for line in table.splitlines()}
        start, end, entry, handler = (symbols[name] for name in _SYMBOLS)
        undisturbed = guest.run(read_from_disk("canary")).output

        machine.hmp("one-insn-per-tb on")
        made: list[Delivery] = []
        with debugging(machine) as debugger:
            reading = guest.start(read_from_disk("canary"))
            while True:
                debugger.run_to(start)
                for _ in made:
                    debugger.step()
                if (interrupted := debugger.rip) == end:
                    break
                machine.nmi()
                debugger.run_to(entry)
                if int.from_bytes(debugger.read(debugger.rsp, _WORD), "little") != interrupted:
                    raise BrokenError("the NMI came at another instruction")
                exposure = _exposure(debugger, handler, key.value)
                debugger.run_to(end)
                leaked = any(found.leaked for found in search_memory(victim, [key]))
                made.append(Delivery(interrupted - start, exposure, leaked))
        machine.hmp("one-insn-per-tb off")
        if guest.collect(reading).output != undisturbed:
            raise BrokenError("the interrupted read gave wrong data")
    return made


def rows(options: Options) -> Iterator[Row]:
    if not (options.wants(EXPOSURE) or options.wants(LEAKS)):
        return
    made = deliveries()
    longest, leaks = max(each.exposure for each in made), sum(each.leaked for each in made)
    yield compare("tresor", EXPOSURE, "instructions", Figure.of([longest]), where="emulated")
    yield compare("tresor", LEAKS, f"of {len(made)}", Figure.of([leaks]), where="emulated")
