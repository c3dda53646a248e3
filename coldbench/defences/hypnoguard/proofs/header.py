"""No header and no chunk table steers a write, even if the attacker has the sealing key."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import claripy

from coldbench.analysis.prove.binary import Binary, Span
from coldbench.analysis.prove.findings import Findings, Gap
from coldbench.analysis.prove.semantics import Term, Value
from coldbench.analysis.prove.spec import Property
from coldbench.analysis.prove.state import STACK, Cell
from coldbench.analysis.prove.symbolic import Explorer, Path, does_nothing, succeeds_or_fails
from coldbench.defences.hypnoguard.exposure import RESERVED
from coldbench.defences.hypnoguard.header import BLOCK_BYTES

CONFINED, AUTHENTIC, TAGS = "confined", "authentic", "tags"

BOUNDS = (
    "Any header and table, on one core, with up to 2 chunks in up to 2 blocks, or up to 2 USB "
    "controllers and 1 block. Also every count that is too large for its array."
)
PROPERTIES = (
    Property(
        CONFINED,
        "Nothing that the header directs is written to the payload, the table or out of reach.",
        ("chunk-in-payload", "chunk-in-table", "controller-in-table"),
    ),
    Property(
        AUTHENTIC,
        "Only ranges that this sleep's MAC covers are written, and only under its ACPI tables.",
        ("no-header-mac", "no-sleep-count", "unchecked-table", "unhashed-chunk", "unchecked-acpi"),
    ),
    Property(
        TAGS,
        "RAM counts as verified only if every chunk's tag did; otherwise every chunk is zeroed.",
        ("no-tags", "uncounted-tag", "no-discard"),
    ),
)

_DIGEST, _REACH = 32, 1 << 40
_SEALING_KEY, _SESSION_KEY = 0x7A00_0000_0000, 0x7A00_0000_1000
_TABLE = Span(0x7900_0000_0000, BLOCK_BYTES)
"""Stands for the first block, whose address is a term. Reading it shows that it aliases nothing."""


@dataclass
class _Notes:
    places: tuple[tuple[Term, int], ...] = ()
    """The terms that are known to point into the table."""
    key: int | None = None
    signed: tuple[Span, ...] = ()
    mac: Term = None
    hashed: tuple[Span, ...] = ()
    digest: Term = None
    verified: frozenset[int] = frozenset()
    zeroed: frozenset[int] = frozenset()
    """Chunks, by number."""


_Path = Path[_Notes]


@dataclass(frozen=True)
class Header:
    controllers: int
    blocks: int
    chunks: int
    rules: tuple[str, ...]

    @property
    def case(self) -> str:
        return f"up to {self.controllers} controllers, {self.blocks} blocks, {self.chunks} chunks"

    def run(self, binary: Binary, findings: Findings) -> None:
        _Header(binary, findings, self).explore()


def checks(binary: Binary) -> list[Header]:
    return [Header(0, 2, 2, (CONFINED, AUTHENTIC, TAGS)), Header(2, 1, 0, (CONFINED, AUTHENTIC))]


def _apart(address: Term, size: Term, other: Value, other_size: int) -> Term:
    """For ranges that do not wrap."""
    return claripy.Or(address + size <= other, address >= other + other_size)


def _in_reach_and_foreign(address: Term, size: Term) -> Term:
    apart = (_apart(address, size, region.address, region.size) for region in RESERVED)
    return claripy.And(address <= _REACH, size <= _REACH - address, *apart)


class _Header(Explorer[_Notes]):
    def __init__(self, binary: Binary, findings: Findings, bounds: Header) -> None:
        super().__init__(binary, findings)
        self._bounds, self._reached = bounds, set[str]()
        self._types = binary.layouts("hypnoguard/header.c") | binary.layouts("hypnoguard/ram.c")
        self._scratch = binary.between("hg_scratch", "hg_scratch_end")
        self._header = binary.address("hg_header")
        self._cipher = binary.address("ciphers_aesni")
        self._sleep_count = claripy.BVS("sleep_count", 64)
        self._first = self._hostile_ram()

        unseal = binary.functions[
            binary.number(self._cipher + self._types["cipher"]["unseal"].start)
        ]
        cores = ("apic_stop_others", "apic_start_others", "real_mode_install_entry")
        reports = ("hg_report", "console_write")
        self.hook(
            dict.fromkeys((*cores, *reports, "pci_state_restore", "br_hmac_init"), does_nothing)
            | {
                "br_hmac_key_init": self._start_mac,
                "br_hmac_update": self._sign,
                "br_hmac_out": self._end_mac,
                "br_sha256_init": self._start_hash,
                "br_sha224_update": self._hash,
                "br_sha256_out": self._end_hash,
                "usb_keyboard_start": self._start_usb,
                "cipher_select": self._select_cipher,
                "cipher_self_test": succeeds_or_fails,
                unseal: self._unseal,
                "memset": self._zero,
            }
        )
        if binary.defines("is_foreign"):  # only for speed
            self.hook({"is_foreign": self.merging})

    def _hostile_ram(self) -> _Path:
        """Names the fields of header and table, and bounds the counts."""
        path = self.start(_Notes())
        path.store(self._scratch.start, 0, self._scratch.size)
        path.forget(self.binary.address("acpi_digest"), _DIGEST)
        self._acpi_found = path.bytes_at(self.binary.address("acpi_digest"), _DIGEST)

        def fields(address: int, struct: str, *names: str) -> tuple[Term, ...]:
            spans = (self._types[struct][name] for name in names)
            return tuple(path.bytes_at(address + span.start, span.size) for span in spans)

        def array(address: int, struct: str, name: str, step: int) -> range:
            span = self._types[struct][name]
            return range(address + span.start, address + span.end, step)

        names = ("chunk_count", "block_count", "sleep_count", "acpi_digest", "table_digest", "mac")
        self._fields = dict(zip(names, fields(self._header, "hg_header", *names), strict=True))
        chunks, blocks = (self._fields[name].zero_extend(32) for name in names[:2])
        block_places = array(self._header, "hg_header", "blocks", 8)
        self._blocks = [path.bytes_at(at, 8) for at in block_places[: self._bounds.blocks]]

        pci = self._header + self._types["hg_header"]["pci"].start
        (self._controller_count,) = fields(pci, "pci_state", "controller_count")
        places = array(
            pci, "pci_state", "controllers", self._types["pci_saved_controller"][""].size
        )
        self._controllers = [fields(at, "pci_saved_controller", "base", "size") for at in places]

        self._record_size = self._types["hg_chunk"][""].size
        self._records = range(_TABLE.start, _TABLE.end, self._record_size)
        records = self._records[: self._bounds.chunks]
        self._chunks = [fields(at, "hg_chunk", "address", "size") for at in records]
        for count, bound, room in (
            (self._controller_count, self._bounds.controllers, len(places)),
            (blocks, self._bounds.blocks, len(block_places)),
            (chunks, self._bounds.chunks, blocks * len(self._records)),
        ):
            path.assume(claripy.Or(count <= bound, count > room))
        return path

    def explore(self) -> None:
        for checked in self.call(self._first, "hg_accept_header", _SEALING_KEY, self._sleep_count):
            accepted = checked.only_value(checked.result(8), "whether the header is accepted")
            if accepted and self._bounds.chunks:
                for path in self.call(checked, "hg_unseal_ram", _SESSION_KEY):
                    self._judge(path)
        self.expect(self._reached, ["a chunk" if self._bounds.chunks else "a controller"])

    def _judge(self, path: _Path) -> None:
        def all_of(done: frozenset[int]) -> Term:
            missing = min(set(range(len(self._chunks) + 1)) - done)
            return self._fields["chunk_count"] <= missing

        accepts = path.result(1) != 0
        verified = claripy.Or(claripy.Not(accepts), all_of(path.notes.verified))
        self.require(path, TAGS, verified, "RAM counts as verified although a chunk did not")
        zeroed = claripy.Or(accepts, all_of(path.notes.zeroed))
        self.require(path, TAGS, zeroed, "after a wrong tag, a chunk is not zeroed")

    # Memory.

    def locate(self, address: Term, size: int, writing: bool) -> int:
        return self._in_table(self.state, address, size, writing)

    def write(self, address: Value, cells: list[Cell]) -> None:
        if isinstance(address, int):
            own = STACK.holds(address, len(cells)) or self._scratch.holds(address, len(cells))
            self.require(self.state, CONFINED, own, "this writes outside the stack and scratch")
        super().write(address, cells)

    def _in_table(self, path: _Path, address: Term, size: int, writing: bool = False) -> int:
        if writing:
            raise Gap("the header steers this write")
        place = next((at for known, at in path.notes.places if known is address), None)
        if place is None:
            if not path.notes.places:
                safe = _in_reach_and_foreign(self._blocks[0], claripy.BVV(BLOCK_BYTES, 64))
                self.require(path, CONFINED, safe, "the table may lie in the payload")
            place = _TABLE.start + path.only_value(address - self._blocks[0], "this address")
            path.notes.places += ((address, place),)
        if not _TABLE.holds(place, size):
            raise Gap("this reads beyond the table's first block")
        return place

    def _directed_write(self, path: _Path, address: Term, size: Term, when: Term) -> None:
        count = self._fields["block_count"]
        off_table = (
            claripy.Or(count <= number, _apart(address, size, block, BLOCK_BYTES))
            for number, block in enumerate(self._blocks)
        )
        for safe, breach in (
            (_in_reach_and_foreign(address, size), "in the payload, or out of reach"),
            (claripy.And(count <= len(self._blocks), *off_table), "in the chunk table"),
        ):
            condition = claripy.Or(claripy.Not(when), size == 0, safe)
            self.require(path, CONFINED, condition, f"what this writes may lie {breach}")

    def _require_authentic(self, path: _Path) -> None:
        notes, fields = path.notes, self._fields
        signed = Span(self._header, self._types["hg_header"]["mac"].start)
        covered = notes.key == _SEALING_KEY and notes.signed == (signed,) and notes.mac is not None
        for condition, breach in (
            (covered and notes.mac == fields["mac"], "the header's MAC may be wrong"),
            (fields["sleep_count"] == self._sleep_count, "the header may be another sleep's"),
            (fields["acpi_digest"] == self._acpi_found, "ACPI's tables may have been changed"),
            (
                notes.digest is not None and notes.digest == fields["table_digest"],
                "the table's digest may be wrong",
            ),
        ):
            self.require(path, AUTHENTIC, condition, breach)

    def _write_chunk(self, path: _Path, address: Term, size: Term) -> int:
        """Check a write, and return the number of the chunk that it covers."""
        self._reached.add("a chunk")
        self._directed_write(path, address, size, claripy.true())
        self._require_authentic(path)
        same = [claripy.And(address == start, size == length) for start, length in self._chunks]
        number = next((n for n, c in enumerate(same) if not path.can(claripy.Not(c))), len(same))
        hashed = any(s.holds(self._records[number], self._record_size) for s in path.notes.hashed)
        breach = "this range is not one that the table's digest covers"
        self.require(path, AUTHENTIC, number < len(same) and hashed, breach)
        return number

    # BearSSL. Its results may be anything, as they are for whoever has the sealing key.

    def _start_mac(self, path: _Path) -> Iterable[_Path]:
        path.notes.key = path.integer(2) if path.integer(3) == _DIGEST else None
        path.notes.signed, path.notes.mac = (), None
        return does_nothing(path)

    def _sign(self, path: _Path) -> Iterable[_Path]:
        path.notes.signed += (Span(path.integer(1), path.integer(2)),)
        return does_nothing(path)

    def _end_mac(self, path: _Path) -> Iterable[_Path]:
        path.notes.mac = self._any_digest(path)
        return does_nothing(path)

    def _start_hash(self, path: _Path) -> Iterable[_Path]:
        path.notes.hashed, path.notes.digest = (), None
        return does_nothing(path)

    def _hash(self, path: _Path) -> Iterable[_Path]:
        size = path.integer(2)
        path.notes.hashed += (Span(self._in_table(path, path.argument(1), size), size),)
        return does_nothing(path)

    def _end_hash(self, path: _Path) -> Iterable[_Path]:
        path.notes.digest = self._any_digest(path)
        return does_nothing(path)

    def _any_digest(self, path: _Path) -> Term:
        path.forget(path.integer(1), _DIGEST)
        return path.bytes_at(path.integer(1), _DIGEST)

    # What writes where the header says.

    def _start_usb(self, path: _Path) -> Iterable[_Path]:
        """The driver may write anywhere among each controller's registers."""
        count = self._controller_count
        pci = self._header + self._types["hg_header"]["pci"].start
        bounded = path.integer(0) == pci and count <= self._bounds.controllers
        self.require(path, CONFINED, bounded, "the driver gets controllers that were not checked")
        self._require_authentic(path)
        for number, (base, size) in enumerate(self._controllers[: self._bounds.controllers]):
            self._directed_write(path, base, size.zero_extend(32), count > number)
            if path.can(count > number):
                self._reached.add("a controller")
        return does_nothing(path)

    def _select_cipher(self, path: _Path) -> Iterator[_Path]:
        """One stands for all: the ciphers' own proof shows where each of them stores."""
        yield path.returning(self._cipher, choice="finds a cipher")
        yield path.returning(0, choice="finds no cipher")

    def _unseal(self, path: _Path) -> Iterable[_Path]:
        address = path.argument(2)
        number = self._write_chunk(path, address, path.argument(3))
        tag = self._records[number] + self._types["hg_chunk"]["tag"].start
        fits = path.integer(0) == _SESSION_KEY and self._in_table(path, path.argument(4), 1) == tag
        breach = "a chunk is unsealed with another key, nonce or tag than its own"
        self.require(path, TAGS, fits and path.argument(1) == address, breach)
        path.notes.zeroed -= {number}
        verified, failed = path.either()
        verified.notes.verified |= {number}
        return verified, failed

    def _zero(self, path: _Path) -> Iterable[_Path]:
        number = self._write_chunk(path, path.argument(0), path.argument(2))
        if path.integer(1, 1) == 0:
            path.notes.zeroed |= {number}
        path.notes.verified -= {number}
        return [path.returning(path.argument(0))]
