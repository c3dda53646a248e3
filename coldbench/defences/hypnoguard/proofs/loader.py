"""The loader cleans up on every way out, whatever the body and the devices do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import claripy

from coldbench.analysis.prove.binary import Binary
from coldbench.analysis.prove.findings import Findings
from coldbench.analysis.prove.semantics import Term
from coldbench.analysis.prove.spec import Property
from coldbench.analysis.prove.state import HALTED
from coldbench.analysis.prove.symbolic import Explorer, Path, compares, does_nothing

SHIELD, WIPE, EXTEND, RESUME = "shield", "wipe", "extend", "resume"

BOUNDS = (
    "Every path from the launch, and from an exception; the body may leave anything in scratch."
)
PROPERTIES = (
    Property(
        SHIELD,
        "The guard is lifted, and the body checked and run, only once the IOMMU has confirmed.",
        ("no-shield", "open-bridges", "ignored-shield"),
    ),
    Property(
        WIPE,
        "Scratch is zero, and the caches flushed, before the shield falls or the machine halts.",
        ("no-flush", "short-wipe", "no-wipe-on-fault"),
    ),
    Property(
        EXTEND,
        "Every exit that the unlock logic does not see extends PCR 17, if the TPM answers.",
        ("open-abort", "wrong-pcr"),
    ),
    Property(
        RESUME,
        "Linux is entered only if the body says so, and only where it says.",
        ("resume-when-locked", "resume-on-abort"),
    ),
)

# TPM2_PCR_Extend of PCR 17: the code and handle that follow a command's tag and size.
_EXTEND_AT, _EXTEND = 6, bytes.fromhex("00000182 00000011")
_HASH_SIZE = 32


@dataclass
class _Notes:
    secrets_in_ram: bool
    vector: Term = None
    """What the body returned."""
    bridges_closed: bool = False
    shielded: bool = False
    extended: bool = False
    tpm_answers: bool = True


_Path = Path[_Notes]


@dataclass(frozen=True)
class Loader:
    entry: str
    case: str
    rules: tuple[str, ...] = (SHIELD, WIPE, EXTEND, RESUME)

    def run(self, binary: Binary, findings: Findings) -> None:
        _Loader(binary, findings).explore(self.entry)


def checks(binary: Binary) -> list[Loader]:
    return [Loader("skinit_main", "a launch"), Loader("trap_fatal", "an exception")]


class _Loader(Explorer[_Notes]):
    def explore(self, entry: str) -> None:
        self._scratch = self.binary.between("hg_scratch", "hg_scratch_end")
        self._reached: set[str] = set()
        idle = (
            "traps_start",
            "apic_stop_others",
            "console_start",
            "console_write",
            "tpm_port_close",
        )
        self.hook(
            dict.fromkeys((*idle, "br_sha256_init", "br_sha224_update"), does_nothing)
            | {
                "br_sha256_out": self._hash,
                "memcmp": compares,
                "pci_stop_masters": self._close_bridges,
                "iommu_shield": self._shield,
                "guard_lift": self._lift,
                "iommu_release": self._release,
                "tpm_port_open": self._open_tpm,
                "tpm_port_exchange": self._exchange,
                "hg_wake": self._body,
                "hg_enter_linux": self._resume,
            }
        )
        launch = entry == "skinit_main"
        for path in self.call(self.start(_Notes(secrets_in_ram=not launch)), entry):
            self.require(path, RESUME, path.next == HALTED, "the loader returns")
            self._leave(path)
            self._reached.add("a halt")
        self.expect(self._reached, ["a halt", "Linux"] if launch else ["a halt"])

    def flush_caches(self) -> None:
        if self.state.memory.first_not_zero(self._scratch) is None:
            self.state.notes.secrets_in_ram = False

    def _require_wiped(self, path: _Path) -> None:
        self.require(path, WIPE, not path.notes.secrets_in_ram, "secrets may still be in RAM")

    def _leave(self, path: _Path) -> None:
        notes = path.notes
        self._require_wiped(path)
        shut = notes.vector is not None or notes.extended or not notes.tpm_answers
        self.require(path, EXTEND, shut, "PCR 17 still holds the launch's value")

    def _require_shielded(self, path: _Path) -> None:
        self.require(path, SHIELD, path.notes.shielded, "a device may still reach memory")

    def _close_bridges(self, path: _Path) -> Iterable[_Path]:
        path.notes.bridges_closed = True
        return does_nothing(path)

    def _shield(self, path: _Path) -> Iterable[_Path]:
        closed = path.notes.bridges_closed
        self.require(path, SHIELD, closed, "a card may change the IOMMU's commands")
        confirmed, failed = path.either()
        confirmed.notes.shielded, failed.notes.shielded = True, False
        return confirmed, failed

    def _lift(self, path: _Path) -> Iterable[_Path]:
        self._require_shielded(path)
        return does_nothing(path)

    def _hash(self, path: _Path) -> Iterable[_Path]:
        self._require_shielded(path)
        path.forget(path.integer(1), _HASH_SIZE)
        return does_nothing(path)

    def _release(self, path: _Path) -> Iterable[_Path]:
        self._require_wiped(path)
        path.notes.shielded = False
        return does_nothing(path)

    def _open_tpm(self, path: _Path) -> Iterable[_Path]:
        opened, failed = path.either()
        opened.notes.tpm_answers, failed.notes.tpm_answers = True, False
        return opened, failed

    def _exchange(self, path: _Path) -> Iterable[_Path]:
        command = path.integer(0)
        if path.memory.read(command + _EXTEND_AT, len(_EXTEND)) == list(_EXTEND):
            path.notes.extended = True
        path.forget(command, path.integer(2))
        return does_nothing(path)

    def _body(self, path: _Path) -> Iterator[_Path]:
        self._require_shielded(path)
        path.forget(self._scratch.start, self._scratch.size)
        path.notes.secrets_in_ram, path.notes.vector = True, claripy.BVS("vector", 32)
        yield path.returning(path.notes.vector, 4, "the body returns")

    def _resume(self, path: _Path) -> Iterable[_Path]:
        vector = path.notes.vector
        agreed = vector is not None and claripy.And(vector != 0, path.argument(0, 4) == vector)
        self.require(path, RESUME, agreed, "Linux is entered without the body's word")
        self._leave(path)
        self._reached.add("Linux")
        return ()
