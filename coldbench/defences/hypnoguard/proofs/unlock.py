"""The unlock logic keeps the rules of docs/defences/hypnoguard-tpm.md, whatever the TPM replies.

The edge of the proof is payload/tpm/tpm.h: each command fails, or succeeds with any data.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import claripy

from coldbench.analysis.prove.binary import Binary
from coldbench.analysis.prove.findings import Findings, Gap
from coldbench.analysis.prove.semantics import Term
from coldbench.analysis.prove.spec import Property
from coldbench.analysis.prove.state import RETURNED
from coldbench.analysis.prove.symbolic import Explorer, Path, compares, does_nothing

COUNTER, UNWRAP, DELETION, RESUME, EXTEND = "counter", "unwrap", "deletion", "resume", "extend"

_MOST_PASSWORDS, _MOST_NONCES = 2, 1

BOUNDS = (
    "Any outcome and any data for every TPM command, any vault at each read, and any password. "
    f"Up to {_MOST_PASSWORDS} passwords and {_MOST_NONCES} nonce in one wake."
)
PROPERTIES = (
    Property(
        COUNTER,
        "The fail counter rises in NV before a password is checked; only a right one lowers it.",
        ("no-counter", "late-counter", "unconfirmed-counter"),
    ),
    Property(
        UNWRAP,
        "The private key is unwrapped only after a right password.",
        ("early-unwrap", "deletion-password-unlocks"),
    ),
    Property(
        DELETION,
        "A deletion that is due is in NV before anything is shown or depends on the password.",
        ("outcome-before-write", "partial-deletion", "missed-deletion-password"),
    ),
    Property(
        RESUME,
        "The body lets Linux resume only if the header was accepted and all of RAM verified.",
        ("ignored-tags", "ignored-header"),
    ),
    Property(
        EXTEND,
        "Every exit extends PCR 17, and RAM is decrypted only once the TPM has confirmed that.",
        ("open-bad-header", "no-bare-extend"),
    ),
)

_DIGEST, _KEY, _LAUNCH_PCR = 32, 32, 17
_VAULT_INDEX, _COUNTER_INDEX = 0x0150_0001, 0x0150_0002
_SPARE = 0x7A00_0000_0000
_EXIT_EVENT = list(hashlib.sha256(b"hypnoguard: exit").digest())
_TPM_TROUBLE = (b"The TPM holds no key for", b"The TPM failed, or")
_DELETED = b"The key has been deleted."


@dataclass(frozen=True)
class _Vault:
    """As the logic sees it, with its mask off. A write of the status has nothing else."""

    alive: Term
    failures: Term
    threshold: Term
    verifiers: tuple[Term, ...] = ()
    secrets: Term = None

    @property
    def is_empty(self) -> Term:
        if self.secrets is None:
            return claripy.false()
        return claripy.And(self.alive == 0, self.secrets == 0)


@dataclass
class _Notes:
    passwords: int = 0
    nonces: int = 0
    tpm: int | None = None
    vault: _Vault | None = None
    """As last read."""
    failures: Term = None
    """As last read or written."""
    paid: Term = False
    """When the counter has been raised for a check that is still to come."""
    result: Term = None
    """The TPM's HMAC of the password."""
    verifier: Term = None
    right: Term = False
    due: Term = None
    """When the key must go, until the TPM has confirmed a write."""
    wrapped_key: int | None = None
    session_key: Term = None
    unsealed: bool = False
    extended: bool = False
    extend_confirmed: bool = False


_Path = Path[_Notes]


@dataclass(frozen=True)
class Unlock:
    case: str = "a wake"
    rules: tuple[str, ...] = (COUNTER, UNWRAP, DELETION, RESUME, EXTEND)

    def run(self, binary: Binary, findings: Findings) -> None:
        _Unlock(binary, findings).explore()


def checks(binary: Binary) -> list[Unlock]:
    return [Unlock()]


class _Unlock(Explorer[_Notes]):
    def __init__(self, binary: Binary, findings: Findings) -> None:
        super().__init__(binary, findings)
        self._types = binary.layouts("unlock/unlock.c") | binary.layouts("unlock/proof.c")
        self._reached: set[str] = set()
        self._trouble = [self._place_of(text) for text in _TPM_TROUBLE]
        self._deleted = self._place_of(_DELETED)
        idle = ("ps2_start", "usb_keyboard_stop", "tpm_close_session", "hg_toggle_mask")
        self.hook(
            dict.fromkeys((*idle, "hg_digest_acpi"), does_nothing)
            | dict.fromkeys(("tpm_open_session", "tpm_policy_pcr", "tpm_policy_or"), self._command)
            | {
                "tpm_policy_pcr_digest": self._digest,
                "tpm_policy_or_digest": self._digest,
                "tpm_nv_entity": self._entity,
                "tpm_hash": self._hash,
                "tpm_pcr_read": self._read_pcr,
                "tpm_nv_read": self._read,
                "tpm_nv_write": self._write,
                "tpm_nv_increment": self._command,
                "tpm_hmac": self._evaluate,
                "tpm_pcr_extend": self._extend,
                "tpm_quote": self._quote,
                "memcmp": compares,
                "hg_random": self._random,
                "hg_make_verifier": self._make_verifier,
                "hg_toggle_wrapping": self._unwrap_prime,
                "hg_toggle_key_rest": self._decrypt_key_rest,
                "hg_unwrap_session_key": self._unwrap_session_key,
                "hg_ask_password": self._ask_password,
                "hg_ask_nonce": self._ask_nonce,
                "console_write": self._say,
                "hg_say_hex": self._say,
                "hg_accept_header": self._accept_header,
                "hg_unseal_ram": self._unseal,
            }
        )

    def explore(self) -> None:
        self._summarise_comparison()
        start = self.start(_Notes())
        scratch = self.binary.between("hg_scratch", "hg_scratch_end")
        start.store(scratch.start, 0, scratch.size)
        enrolment, fields = self.binary.address("hg_enrolled"), self._types["hg_enrolment"]
        start.forget(enrolment, fields[""].size)
        start.store(enrolment + fields["vault_index"].start, _VAULT_INDEX, 4)
        start.store(enrolment + fields["sleep_counter_index"].start, _COUNTER_INDEX, 4)
        for path in self.call(start, "hg_wake"):
            notes = path.notes
            self.require(path, EXTEND, path.next == RETURNED, "the body halts by itself")
            self.require(path, EXTEND, notes.extended, "PCR 17 still holds the launch's value")
            stays = notes.unsealed or path.result(4) == 0
            self.require(path, RESUME, stays, "Linux may resume although RAM was not verified")
            if notes.unsealed and path.can(path.result(4) != 0):
                self._reached.add("Linux")
        self.expect(self._reached, ("Linux", "a check", "the private key", "a deletion"))

    def _summarise_comparison(self) -> None:
        """Show once what tpm_same_digest computes, which keeps all later terms small."""

        def same(path: _Path, first: int, second: int) -> Term:
            equal = path.bytes_at(first, _DIGEST) == path.bytes_at(second, _DIGEST)
            return claripy.If(equal, claripy.BVV(1, 8), claripy.BVV(0, 8))

        start, digests = self.start(_Notes()), (_SPARE, _SPARE + _DIGEST)
        expected = same(start, *digests)
        for path in self.call(start, "tpm_same_digest", *digests):
            if path.choices or path.can(path.result(1) != expected):
                raise Gap("tpm_same_digest branches, or does not say whether two digests are equal")
            self.hook(
                {"tpm_same_digest": lambda p: [p.returning(same(p, p.integer(0), p.integer(1)), 1)]}
            )

    def notice_branch(self, condition: Term) -> None:
        notes = self.state.notes
        if notes.due is not None and notes.result is not None:
            blind = not condition.variables & (notes.result.variables | notes.verifier.variables)
            breach = "this depends on the password before the TPM has confirmed the write"
            self.require(self.state, DELETION, blind, breach)

    # The TPM.

    def _command(self, path: _Path) -> tuple[_Path, _Path]:
        """Any command may overwrite the buffer and the record of errors."""
        if path.notes.tpm is not None:
            start = self._types["tpm"]["error"].start
            path.forget(path.notes.tpm + start, self._types["tpm"][""].size - start)
        return path.either()

    def _read_pcr(self, path: _Path) -> Iterable[_Path]:
        path.notes.tpm = path.integer(0)
        path.forget(path.integer(2), _DIGEST)
        return self._command(path)

    def _read(self, path: _Path) -> Iterable[_Path]:
        data, size = path.integer(3), path.integer(4, 2)
        path.forget(data, size)
        is_key_rest = path.integer(2, 2) == self._types["hg_vault"][""].size
        if is_key_rest or not self._is_vault(path):
            return self._command(path)
        path.notes.paid, path.notes.right = False, False
        read, failed = self._command(path)
        notes, vault = read.notes, self._vault_at(read, data, size)
        notes.vault, notes.failures = vault, vault.failures
        spent = claripy.And(vault.alive != 0, vault.failures >= vault.threshold)
        if notes.due is None:
            notes.due, notes.result = spent, None
        else:
            notes.due = claripy.Or(notes.due, spent)
        return read, failed

    def _write(self, path: _Path) -> Iterable[_Path]:
        if not self._is_vault(path):
            return self._command(path)
        notes, old = path.notes, path.notes.vault
        if old is None:
            raise Gap("the vault is written before it has been read")
        new = self._vault_at(path, path.integer(3), path.integer(4, 2))
        kept = claripy.And(new.failures >= notes.failures, new.threshold == old.threshold)
        self.require(path, COUNTER, claripy.Or(notes.right, kept), "this may lower the counter")
        if notes.due is not None:
            deleted = claripy.Or(claripy.Not(notes.due), new.is_empty)
            self.require(path, DELETION, deleted, "this write may keep a key that must go")
        notes.paid = False
        written, failed = self._command(path)
        if notes.result is None:
            open_ = claripy.And(old.alive != 0, old.failures < old.threshold)
            written.notes.paid = claripy.And(open_, new.failures == old.failures + 1)
        written.notes.failures, written.notes.due = new.failures, None
        return written, failed

    def _evaluate(self, path: _Path) -> Iterable[_Path]:
        self._reached.add("a check")
        self.require(path, COUNTER, path.notes.paid, "a password is checked before it is counted")
        path.notes.paid, vault, target = False, path.notes.vault, path.integer(4)
        if vault is None:
            raise Gap("a password is checked before the vault has been read")
        path.forget(target, _DIGEST)
        evaluated, failed = self._command(path)
        notes = evaluated.notes
        notes.result = evaluated.bytes_at(target, _DIGEST)
        notes.verifier = claripy.BVS("verifier", 8 * _DIGEST)
        notes.right, *deadly = (notes.verifier == verifier for verifier in vault.verifiers)
        last_try = vault.failures + 1 >= vault.threshold
        notes.due = claripy.And(claripy.Not(notes.right), claripy.Or(last_try, *deadly))
        return evaluated, failed

    def _extend(self, path: _Path) -> Iterable[_Path]:
        exits = path.integer(2, 4) == _LAUNCH_PCR
        exits &= path.memory.read(path.integer(3), _DIGEST) == _EXIT_EVENT
        authenticated = path.integer(1) != 0
        confirmed, failed = self._command(path)
        if exits:
            confirmed.notes.extended = True
            confirmed.notes.extend_confirmed |= authenticated
            failed.notes.extended |= not authenticated  # there is nothing more to try
        return confirmed, failed

    def _quote(self, path: _Path) -> Iterable[_Path]:
        for reader in (4, 5):
            path.forget(path.integer(reader), self._types["tpm_reader"][""].size)
        return self._command(path)

    def _is_vault(self, path: _Path) -> bool:
        index = path.only_value(path.load(path.integer(1), 4), "the NV index")
        if index == _VAULT_INDEX and path.integer(2, 2):
            raise Gap("this reads or writes the vault from its middle")
        return index == _VAULT_INDEX

    def _vault_at(self, path: _Path, address: int, size: int) -> _Vault:
        whole, status = self._types["hg_vault"], self._types["hg_vault_status"]
        if size not in (status[""].size, whole[""].size) or whole["status"].start:
            raise Gap("this is neither the vault nor its status")
        names = ("alive", "failures", "threshold")
        alive, failures, threshold = (path.bytes_at(address + status[n].start, 1) for n in names)
        if size == status[""].size:
            return _Vault(alive, failures, threshold)
        secrets, field = (
            address + whole["secrets"].start,
            self._types["hg_vault_secrets"]["verifiers"],
        )
        places = range(secrets + field.start, secrets + field.end, _DIGEST)
        verifiers = tuple(path.bytes_at(at, _DIGEST) for at in places)
        return _Vault(
            alive, failures, threshold, verifiers, path.bytes_at(secrets, whole["secrets"].size)
        )

    # Cryptography.

    def _entity(self, path: _Path) -> Iterator[_Path]:
        """An index's handle and its Name, which is a hash."""
        target = path.integer(0)
        path.forget(target, self._types["tpm_entity"][""].size)
        path.store(target, path.load(path.integer(1), 4), 4)
        yield path.returning(target)

    def _digest(self, path: _Path) -> Iterable[_Path]:
        path.forget(path.integer(2), _DIGEST)
        return does_nothing(path)

    def _hash(self, path: _Path) -> Iterable[_Path]:
        path.forget(target := path.integer(2), _DIGEST)
        if (size := path.argument(1)).concrete:
            cells = path.memory.read(path.integer(0), size.concrete_value)
            if all(isinstance(cell, int) for cell in cells):
                path.memory.write(target, list(hashlib.sha256(bytes(cells)).digest()))
        return does_nothing(path)

    def _random(self, path: _Path) -> Iterable[_Path]:
        path.forget(path.integer(0), path.integer(1))
        return path.either()

    def _make_verifier(self, path: _Path) -> Iterable[_Path]:
        if path.bytes_at(path.integer(0), _DIGEST) is not path.notes.result:
            raise Gap("this makes a verifier of something other than the TPM's result")
        path.store(path.integer(1), path.notes.verifier, _DIGEST)
        return does_nothing(path)

    def _require_right(self, path: _Path) -> None:
        self._reached.add("the private key")
        self.require(path, UNWRAP, path.notes.right, "the password may be a wrong one")

    def _unwrap_prime(self, path: _Path) -> Iterable[_Path]:
        self._require_right(path)
        path.forget(path.integer(1), self._types["hg_vault_secrets"]["prime"].size)
        return does_nothing(path)

    def _decrypt_key_rest(self, path: _Path) -> Iterable[_Path]:
        self._require_right(path)
        path.forget(path.integer(0), self._types["hg_private_key"][""].size)
        return does_nothing(path)

    def _unwrap_session_key(self, path: _Path) -> Iterable[_Path]:
        self._require_right(path)
        accepted = path.integer(1) == path.notes.wrapped_key
        self.require(path, RESUME, accepted, "this key is not from an accepted header")
        path.forget(target := path.integer(2), _KEY)
        unwrapped, failed = path.either()
        unwrapped.notes.session_key = unwrapped.bytes_at(target, _KEY)
        return unwrapped, failed

    # The owner.

    def _show(self, path: _Path, text: Term = None) -> None:
        notes = path.notes
        if notes.due is not None:
            excuses = [text == trouble for trouble in self._trouble] if text is not None else []
            if notes.result is None:
                excuses.append(claripy.Not(notes.due))
            breach = "this is shown before the TPM has confirmed a write that may delete the key"
            self.require(path, DELETION, claripy.Or(claripy.false(), *excuses), breach)
        if text is not None and path.can(text == self._deleted):
            self._reached.add("a deletion")
            empty = notes.vault is not None and notes.vault.is_empty
            self.require(path, DELETION, empty, "deletion is announced, but was not read back")

    def _say(self, path: _Path) -> Iterable[_Path]:
        self._show(path, path.argument(0))
        return does_nothing(path)

    def _ask(self, path: _Path, within_bounds: bool) -> Iterable[_Path]:
        self._show(path)
        path.forget(path.integer(2), self._types["typed_line"][""].size)
        return [path.returning(choice="a line is typed")] if within_bounds else []

    def _ask_password(self, path: _Path) -> Iterable[_Path]:
        path.notes.passwords += 1
        path.notes.right = False
        return self._ask(path, path.notes.passwords <= _MOST_PASSWORDS)

    def _ask_nonce(self, path: _Path) -> Iterable[_Path]:
        path.notes.nonces += 1
        return self._ask(path, path.notes.nonces <= _MOST_NONCES)

    def _place_of(self, text: bytes) -> int:
        body = self.binary.between("hg_body", "hg_body_end")
        if (offset := self.binary.read(body.start, body.size).find(text)) < 0:
            raise Gap(f"the payload no longer says {text.decode()!r}")
        return body.start + offset

    # RAM. The header's proof takes over here.

    def _accept_header(self, path: _Path) -> Iterable[_Path]:
        header = self.binary.address("hg_header")
        accepted, refused = (
            path.returning(header, choice="accepts"),
            path.returning(0, choice="refuses"),
        )
        accepted.notes.wrapped_key, refused.notes.wrapped_key = header, None
        return accepted, refused

    def _unseal(self, path: _Path) -> Iterable[_Path]:
        notes = path.notes
        ours = notes.wrapped_key is not None and notes.session_key is not None
        ours = ours and path.bytes_at(path.integer(0), _KEY) == notes.session_key
        self.require(path, RESUME, ours, "RAM is decrypted without an accepted header's key")
        self.require(path, EXTEND, notes.extend_confirmed, "RAM is decrypted with the vault open")
        verified, failed = path.either()
        verified.notes.unsealed, failed.notes.unsealed = True, False
        return verified, failed
