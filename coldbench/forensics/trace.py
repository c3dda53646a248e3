"""Who put a secret in RAM, and who took it away again."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from coldbench import progress
from coldbench.analysis.findings import Match
from coldbench.analysis.known.evidence import MAX_COPIES
from coldbench.analysis.known.forms import Form, usual_forms
from coldbench.analysis.known.parts import further_parts, own_parts
from coldbench.analysis.known.secret import LEAK_BITS, MIN_SECRET_SIZE
from coldbench.analysis.scan import scan
from coldbench.attacks.base import Attack
from coldbench.config.settings import Settings, Value
from coldbench.config.validation import unknown
from coldbench.defences.base import Claim
from coldbench.defences.victim import LinuxVictim
from coldbench.emu.machine import MachineConfig
from coldbench.emu.trace.symbols import KERNEL_SPACE, Symbols
from coldbench.emu.trace.tracer import Chain, Pattern, Site, Tracer
from coldbench.errors import BrokenError, InputError
from coldbench.forensics.copies import Copy, Exposed, exposed, unwatched_copies, watched_copies
from coldbench.forensics.encrypted import Tracked, track
from coldbench.forensics.relocation import Layout
from coldbench.records.answer import counted
from coldbench.records.folders import new_directory, write_whole
from coldbench.records.following import Followed
from coldbench.runner import inputs
from coldbench.runner.boot import perform
from coldbench.runner.holders import holders
from coldbench.runner.instants import work_through_a_look
from coldbench.runner.plan import Boot, Plan, resolve, unfollowed
from coldbench.runner.supplied import Censor
from coldbench.scenario import Image, Scenario
from coldbench.secrets import STANDARD, Secret
from coldbench.show import as_json
from coldbench.systems.victim import Victim

FILE = "trace.json"

_ADDRESSES_PER_COMMAND = 2000
_KERNEL_SYMBOL = re.compile(rb"^ffff[0-9a-f]{12} [tTwW] [!-~]+(?:\t\[\w+\])?", re.MULTILINE)


@dataclass(frozen=True)
class Trace:
    scenario: Scenario
    secret: str
    copies: tuple[Copy, ...]
    notes: tuple[str, ...] = ()
    directory: Path = field(default_factory=Path)
    encrypted: Tracked | None = None
    """On a machine with memory encryption."""
    look: str | None = None
    in_run: Exposed | None = None
    """From when the defence was armed to the end of the look."""
    at_look: Exposed | None = None
    """While a run would attack: a stretch of time if the machine is awake, or else an instant."""
    followed: Followed | None = None

    @property
    def leaks(self) -> bool:
        """Whether an attacker who picks the instant, during the look, finds a copy or residue."""
        suspect = self.followed and self.followed.suspect
        return bool(self.remaining or suspect or (self.at_look and self.at_look.copies))

    @property
    def remaining(self) -> list[Copy]:
        return [copy for copy in self.copies if copy.remains]

    def exposure(self) -> Iterator[str]:
        """For how long some copy was in RAM, in sentences."""
        for period, each in (
            ("Since arming", self.in_run),
            (f"At the look {self.look}", self.at_look),
        ):
            if each and each.end > each.start:
                copies = counted(each.copies, "copy", "copies")
                yield (
                    f"{period} ({each.end - each.start:.1f} s): {copies}, "
                    f"in RAM for {each.share:.2%} of the time, and for {each.longest:.6f} s at "
                    "the longest."
                )


def trace(
    defence: str | Path,
    secret: str,
    *,
    state: str | None = None,
    look: str | None = None,
    system: str | None = None,
    firmware: str | None = None,
    image: str | Path | None = None,
    memory: str | int | None = None,
    cpus: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Value] | None = None,
    follow: bool = False,
    public: str | Sequence[str] = (),
    derived: str | Sequence[str] = (),
    out: str | Path | None = None,
) -> Trace:
    """Trace one secret from power-on to the end of a look, by default the last.

    With `follow`, one more boot shows what is left of it there in any other form.
    """
    scenario = Scenario.given(
        defence=str(defence),
        attack="cold-boot",
        state=state,
        system=system,
        firmware=firmware,
        image=None if image is None else Image.of(image),
        memory=memory,
        cpus=cpus,
        seed=seed,
        settings=settings,
        follow=follow,
        public=public,
        derived=derived,
    )
    plan = resolve(scenario)
    if not (plan.new_stack().linux or plan.scenario.image):
        raise InputError(f"{defence} has no Linux guest to trace")
    names = {claim.name for claim in plan.claims if isinstance(claim, Claim)}
    names.update(() if plan.scenario.image else STANDARD)
    if secret not in names:
        raise InputError(unknown("secret", secret, sorted(names)))
    look = look or list(plan.looks)[-1]
    if look not in plan.looks:
        raise InputError(unknown("look", look, plan.looks))
    directory = new_directory(out, f"trace-{secret}")
    given, plan = plan.scenario, resolve(inputs.copied(plan.scenario, directory))
    try:
        followed = _followed(plan, secret, look, directory) if follow else None
        result = _trace(resolve(unfollowed(plan.scenario)), secret, look, directory)
    except BrokenError as error:
        raise BrokenError(Censor(given).text(str(error)) if given.supplied else error) from None
    finally:
        if given.supplied:
            Censor(given).folder(directory)
    result = replace(result, followed=followed, scenario=given.model_copy(update={"supplied": {}}))
    write_whole(directory / FILE, as_json(result) + "\n")
    return result


def _followed(plan: Plan, secret: str, look: str, directory: Path) -> Followed:
    if not any((claim.name, claim.look) == (secret, look) for claim in plan.claims):
        raise InputError(f"nothing is claimed of {secret} at {look}, so it is not followed there")
    boot = Boot(scenario=plan.scenario, until=look, capture=True)
    result = perform(boot, directory / "followed", keep_images=False)
    if result.error:
        raise (InputError if result.bad_input else BrokenError)(result.error)
    if not (found := result.finding(secret)) or not found.followed:
        raise BrokenError(f"{secret} was never marked; name the code that makes it with --derived")
    return found.followed


def _trace(plan: Plan, secret: str, look: str, directory: Path) -> Trace:
    progress.stage("booting once to learn the secret")
    with plan.start(directory / "rehearsal") as victim:
        victim.finish(look)
        expected = [each for each in victim.secrets() if each.name == secret]
    parts = [part for each in expected for part in (*own_parts(each), *further_parts(each))]
    forms = [(form, _shortest(part, form)) for part in parts for form in usual_forms(part)]
    patterns = [Pattern(form.data, shortest) for form, shortest in forms]
    with Tracer(patterns) as tracer, TemporaryDirectory(dir=directory) as scratch:
        progress.stage("booting under the tracer")
        with replace(plan, attack=_Watching(tracer)).start(directory / "traced") as victim:
            goes_off = isinstance(victim, LinuxVictim) and "off" in plan.looks.values()
            layout = Layout.of(victim.guest) if goes_off else None
            armed = tracer.now()
            victim.finish(look)
            looked = tracer.now()
            if awake := plan.looks[look] == "awake":
                progress.stage("letting the owner work")
                work_through_a_look(plan.owner, victim)
            with victim.machine.paused():
                tracer.stop()
                end = tracer.now()
                ram = victim.machine.dump(Path(scratch))[0].path
            actual = [each for each in victim.secrets() if each.name == secret]
            progress.stage("searching RAM")
            found = [match for each in scan(ram, actual, raw=True).secrets for match in each.copies]
            writers = {match: _last_writers(tracer, match) for match in found}
            # A value that this boot never had can only have matched by chance.
            events = list(tracer.events()) if set(expected) & set(actual) else []
            progress.stage("naming the code")
            chains = [*(e.chain for e in events), *(c for cs in writers.values() for c in cs)]
            tallies = list(tracer.tallies())
            chains += [tally.chain for tally in tallies]
            notes = list(_notes(tracer, expected, actual, found))
            symbols = _symbols(victim, chains, layout, notes, Path(scratch))
        copies = list(watched_copies(tracer, events, forms, ram, symbols))
        copies += unwatched_copies(writers, copies, symbols)
        copies = _with_holders(copies, ram, victim, notes)
    looked = looked if awake else end
    # What a device overwrote has no known end, so it counts only if it was made during the look.
    timed = [c for c in copies if c.remains or c.overwritten or (c.stores[0].seconds or 0) > looked]
    return Trace(
        plan.scenario,
        secret,
        tuple(copies),
        tuple(notes),
        directory,
        encrypted=track(tallies, symbols) if victim.machine.config.sme else None,
        look=look,
        in_run=exposed(copies, armed, end),
        at_look=exposed(timed, looked, end),
    )


def _with_holders(copies: list[Copy], ram: Path, victim: Victim, notes: list[str]) -> list[Copy]:
    """Say who has the memory of each copy that remains."""
    if not (addresses := [copy.address for copy in copies if copy.remains]):
        return copies
    progress.stage("finding who holds each copy")
    found = holders(victim, ram, addresses, notes)
    return [replace(c, holder=found.get(c.address)) if c.remains else c for c in copies]


class _Watching(Attack):
    def __init__(self, tracer: Tracer) -> None:
        super().__init__(Settings())
        self._tracer = tracer

    def equip(self, config: MachineConfig) -> MachineConfig:
        return self._tracer.equip(config)


def _shortest(secret: Secret, form: Form) -> int:
    """The length of a piece of this form that carries the evidence of a leak."""
    share = LEAK_BITS / max(secret.bits, LEAK_BITS)
    return max(MIN_SECRET_SIZE, math.ceil(share * len(form.data)))


def _last_writers(tracer: Tracer, match: Match) -> list[Chain]:
    chains = (
        tracer.last_writer(match.address + at) for at in range(0, match.length, MIN_SECRET_SIZE)
    )
    return [chain for chain in dict.fromkeys(chains) if chain]


def _notes(
    tracer: Tracer, expected: list[Secret], actual: list[Secret], found: list[Match]
) -> Iterator[str]:
    if set(actual) - set(expected):
        yield (
            "The guest draws this secret afresh at each boot, so it could not be watched for. "
            "Copies that remain are shown with the last stores to them; the rest are not shown."
        )
    if len(found) >= MAX_COPIES:
        yield f"The final search lists {MAX_COPIES} copies of a value at most; more may remain."
    if tracer.lost_events:
        yield f"The record filled up, and the last {tracer.lost_events} stores are not shown."


def _symbols(
    victim: Victim, chains: Iterable[Chain], layout: Layout | None, notes: list[str], scratch: Path
) -> Symbols:
    sites = {site for chain in chains for site in chain}
    if not isinstance(victim, LinuxVictim):
        return _symbols_of_an_image(sites, victim.binaries(), notes)
    try:
        kallsyms = _kallsyms(
            victim, sorted({s.address for s in sites if s.address >= KERNEL_SPACE}), layout
        )
    except BrokenError as error:
        notes.append(f"The kernel's functions have no names: {error}")
        kallsyms = ""
    return Symbols(sites, kallsyms, [*victim.binaries(), *victim.guest.program_files(scratch)])


def _symbols_of_an_image(sites: set[Site], files: list[Path], notes: list[str]) -> Symbols:
    """Nothing can be asked of an image, so its user gives ELF files and a System.map."""
    if not files:
        notes.append("The code has no names; give its files in system.symbols.")
    lines = (line for file in files for line in _KERNEL_SYMBOL.findall(file.read_bytes()))
    return Symbols(sites, b"\n".join(lines).decode(), files)


def _kallsyms(victim: LinuxVictim, addresses: Sequence[int], then: Layout | None) -> str:
    """Asking only at the end keeps the question's own stores from overwriting copies.

    If the guest boots again before it can be asked, `then` is the layout of the addresses.
    """
    if (kernel := victim.guest.image.spec.kernel) and kernel.symbols:
        return kernel.symbols.read_text()
    if addresses and not victim.unlock():
        raise BrokenError("the password did not unlock the guest")
    if not (then and addresses):
        return _symbols_near(victim, addresses)
    now = Layout.of(victim.guest)
    text = _symbols_near(victim, sorted(filter(None, (then.moved(a, now) for a in addresses))))
    lines = (line.partition(" ") for line in text.splitlines())
    back = ((now.moved(int(address, 16), then), rest) for address, _, rest in lines)
    # Code that the new boot lacks must not pass for the end of its neighbour.
    lost = (
        f"{start:x} t ? [{name}]" for name, start in then.starts.items() if name not in now.starts
    )
    return "\n".join([*(f"{address:x} {rest}" for address, rest in back if address), *lost])


def _symbols_near(victim: LinuxVictim, addresses: Sequence[int]) -> str:
    text = ""
    for start in range(0, len(addresses), _ADDRESSES_PER_COMMAND):
        words = " ".join(map(hex, addresses[start : start + _ADDRESSES_PER_COMMAND]))
        text += victim.guest.run(f"kallsyms {words}", stage="reading the kernel's symbols").output
    return text
