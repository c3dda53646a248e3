"""`watch`: run a program, and say whether it wiped its secrets."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from coldbench import progress
from coldbench.analysis.findings import SecretFinding
from coldbench.analysis.images.stream import Piece
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import Searcher
from coldbench.errors import InputError
from coldbench.forensics.watch import moments
from coldbench.forensics.watch.handover import (
    PLACEHOLDER,
    Given,
    draw_secret,
    read_given,
    secret_file,
)
from coldbench.forensics.watch.launch import Launch
from coldbench.forensics.watch.moments import EXIT, MAX_SECONDS, Moment
from coldbench.forensics.watch.result import Caller, Watch, WatchedSecret
from coldbench.forensics.watch.search import Found, Site
from coldbench.forensics.watch.session import Plan, Session
from coldbench.records.following import Followed

if TYPE_CHECKING:
    from coldbench.following.routines import Named

MAX_REPEAT = 10_000
TIMEOUT = 60.0

_WRITER_RUNS = 3


def watch(
    command: Sequence[str | os.PathLike[str]],
    secrets: Sequence[Given] = (),
    *,
    draw: str | None = None,
    stdin: bool = False,
    at: str | Sequence[str] = (),
    seen_at: str | Sequence[str] = (),
    follow: bool = False,
    public: str | Sequence[str] = (),
    derived: str | Sequence[str] = (),
    once: bool = False,
    repeat: int = 1,
    timeout: float = TIMEOUT,
    writers: bool = True,
    show_output: bool = False,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> Watch:
    """Start `command`, and search it for `secrets` at its exit, or else `at` the moments given.

    A secret is bytes, a `Secret`, or the `Path` of a file as for `read_secrets`.
    With no `secrets`, or with `draw` (`bytes` or `password`, and perhaps `:SIZE`), a random one is
    put first. `{secret}` in the command becomes the path of a file that holds the first secret, and
    `stdin` feeds it to the program. A drawn secret goes by standard input if it has no other way.

    A secret is wiped only if it was seen first: when a read delivered it, or else at `seen_at`.
    `once` ends the program when each moment has come. If a copy is left and `writers` is set, the
    program runs up to three more times, to find the code that wrote it.

    `follow` runs it in an emulator, which finds a secret in any encoding. The output of a `public`
    routine gives nothing away, and that of a `derived` one is a secret too.
    """
    routines = _routines(public, derived, follow=follow)
    if isinstance(command, str | os.PathLike) or not command:
        raise InputError("give the command as a list of words, with the program first")
    if not 1 <= repeat <= MAX_REPEAT:
        raise InputError(f"repeat must be from 1 to {MAX_REPEAT}, not {repeat}")
    if not 0 < timeout <= MAX_SECONDS:
        raise InputError(f"the timeout must be above 0 and at most {MAX_SECONDS} seconds")
    looks, controls = _moments(at) or [EXIT], _moments(seen_at)
    if EXIT in controls or set(controls) & set(looks):
        raise InputError(
            "a secret must be seen before it is judged: --seen-at needs an earlier moment"
        )
    words = [os.fspath(word) for word in command]
    if any("\0" in word for word in words):
        raise InputError("a word of the command has a NUL byte in it")
    by_file = any(PLACEHOLDER in word for word in words)
    drawn = [] if secrets and not draw else [draw_secret(draw or "bytes")]
    handed = [*drawn, *read_given(secrets)]
    sought = [secret for each in handed for secret in each.secrets]
    searcher = Searcher(sought)
    texts = os.fsencode("\n".join(map(str, (*looks, *controls))))
    findings = searcher.search([Piece.of(0, texts)])
    if any(finding.leaked for finding in findings):
        raise InputError("a moment spells out a secret, and the report would repeat it")
    with ExitStack() as files:
        sources: list[Path | None] = [None]
        if by_file:
            path = files.enter_context(secret_file(handed[0].content))
            sources.append(Path(path))
            words = [word.replace(PLACEHOLDER, path) for word in words]
        launch = Launch(
            command=words,
            folder=Path(cwd or ".").absolute(),
            environment=os.environ if env is None else env,
            stdin=handed[0].as_input if stdin or (drawn and not by_file) else None,
            terminal=any(moment.kind == "output" for moment in (*looks, *controls)),
            show_output=show_output,
        )
        plan = Plan(launch, sought, searcher, looks, controls, once, timeout, routines)
        if handed[0].content.rstrip(b"\r\n") == sought[0].value:
            plan = replace(plan, sources=sources)
        result = _judge(plan, repeat, writers)
    return replace(
        result,
        notes=(*result.notes, *_blind_spots(sought, findings)),
        output=None if secrets or show_output else result.output,
    )


def _blind_spots(secrets: Sequence[Secret], findings: Sequence[SecretFinding]) -> Iterator[str]:
    for secret, finding in zip(secrets, findings, strict=True):
        if secret.weak:
            yield f"secret {secret.name} is short or predictable, so only a whole copy is found"
        if forms := ", ".join(finding.too_short_for):
            yield f"secret {secret.name} is too short to be recognised through: {forms}"


def _several(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _moments(texts: str | Sequence[str]) -> list[Moment]:
    return list(dict.fromkeys(map(moments.parse, _several(texts))))


def _routines(
    public: str | Sequence[str], derived: str | Sequence[str], *, follow: bool
) -> "list[Named] | None":
    if not follow:
        if public or derived:
            raise InputError("public and derived routines have no effect without --follow")
        return None
    from coldbench.following.routines import given

    return given(_several(public), _several(derived))


def _run_once(
    plan: Plan, *, fixed_addresses: bool
) -> tuple[Session, dict[int, Followed], dict[Site, tuple[Caller, ...]]]:
    """With what following showed of each secret, and of the writer of each copy."""
    if plan.routines is None:
        return Session(plan, fixed_addresses=fixed_addresses).run(), {}, {}
    from coldbench.emu.follow.program import ProgramFollower
    from coldbench.forensics.watch.emulated import NOTE, Emulated

    with ProgramFollower() as follower:
        stops = plan.moments("call", "return")
        emulated = Emulated(follower, plan.searcher, plan.secrets, plan.names, plan.routines, stops)
        for file in filter(None, plan.sources):
            emulated.feeds(file)
        session = Session(plan, fixed_addresses=fixed_addresses, emulated=emulated).run()
        session.notes[NOTE] = None
        left = {index: session.evidence.left(index) for index in range(len(plan.secrets))}
        return session, *emulated.explain(left, session.evidence.residue.values())


def _judge(plan: Plan, repeat: int, find_writers: bool) -> Watch:
    indices = range(len(plan.names))
    followed: dict[int, Followed] = {}
    chains: dict[Site, tuple[Caller, ...]] = {}
    left: list[list[Found]] = [[] for _ in indices]
    runs_left, unproven = [0 for _ in indices], set()
    problems: dict[str, None] = {}
    looks = searched = 0
    look_seconds, start, input_at = 0.0, time.monotonic(), _input_position()
    for run in range(repeat):
        # The first run has the same addresses as those that find the writers. The others vary.
        _rewind(input_at)
        session, marked, written = _run_once(plan, fixed_addresses=not run)
        chains = written | chains
        evidence = session.evidence
        problems |= evidence.problems
        for index in indices:
            found = evidence.left(index)
            remains = bool(found) or (index in marked and marked[index].suspect)
            gaps = [] if remains else list(evidence.gaps(index, plan.seen_at))
            if index in marked and not runs_left[index]:
                followed[index] = marked[index]
            elif index not in marked and plan.routines is not None and not (remains or gaps):
                gaps.append(
                    f"secret {plan.names[index]} was never marked. If the program computes it, "
                    "name the function that does, with --derived"
                )
            left[index], runs_left[index] = left[index] or found, runs_left[index] + remains
            problems |= dict.fromkeys(gaps)
            unproven |= {index} if gaps or evidence.problems else set()
        looks, searched = looks + session.looks, searched + session.search.size
        look_seconds += session.look_seconds
        if problems:
            break
    notes = list(session.notes)
    sites = list(dict.fromkeys(found.site for each in left for found in each))
    if sites and find_writers and plan.routines is None:
        seconds = (time.monotonic() - start) / (run + 1)
        slower = replace(plan, timeout=min(plan.timeout, 30 + 20 * seconds))
        why = "was not caught being written when the program ran again"
        try:
            chains = _writers(slower, sites, input_at)
        except Exception as error:
            # Odd debugging information must not cost the user a verdict that is already certain.
            why = f"lacks one because the search for it failed ({type(error).__name__})"
        if len(chains) < len(sites):
            notes.append(f"a copy with no writer {why}")
    secrets = tuple(
        WatchedSecret(
            name=name,
            size=len(plan.secrets[index].value) if index < len(plan.secrets) else None,
            verdict=_verdict(bool(left[index]), bool(runs_left[index]), index in unproven),
            seen=evidence.seen.get(index),
            runs_left=runs_left[index],
            copies=tuple(replace(f.copy, writer=chains.get(f.site, ())) for f in left[index]),
            basis="following" if index in followed else "search",
            followed=followed.get(index),
        )
        for index, name in enumerate(plan.names)
    )
    return Watch(
        status="left"
        if sites
        else "suspect"
        if any(runs_left)
        else "invalid"
        if problems
        else "wiped",
        secrets=secrets,
        problems=tuple(problems),
        notes=tuple(notes),
        moments=tuple(map(str, plan.at)),
        ended=session.ended,
        exit_code=session.exit_code,
        output=session.output.decode(errors="replace"),
        runs=run + 1,
        looks=looks,
        bytes_searched=searched,
        look_seconds=look_seconds,
    )


def _verdict(
    copied: bool, remains: bool, unproven: bool
) -> Literal["wiped", "left", "suspect", "unproven"]:
    return "left" if copied else "suspect" if remains else "unproven" if unproven else "wiped"


def _writers(plan: Plan, sites: list[Site], input_at: int | None) -> dict[Site, tuple[Caller, ...]]:
    from coldbench.forensics.watch.code import Code
    from coldbench.forensics.watch.writers import WATCHPOINTS, Writers

    in_memory = [site for site in sites if not site.in_register][: _WRITER_RUNS * WATCHPOINTS]
    batches = [in_memory[at : at + WATCHPOINTS] for at in range(0, len(in_memory), WATCHPOINTS)]
    batches = batches or [[]]
    batches[0] += [site for site in sites if site.in_register]
    plan = replace(plan, launch=replace(plan.launch, show_output=False))
    code = Code()
    chains: dict[Site, tuple[Caller, ...]] = {}
    for batch in batches:
        progress.stage("a copy is left; running the program again to see what writes it")
        _rewind(input_at)
        evidence = Session(plan, writers=(writers := Writers(batch))).run().evidence
        left = [found for index in range(len(plan.secrets)) for found in evidence.left(index)]
        chains |= {site: code.callers(write) for site, write in writers.results(left).items()}
    return chains


def _input_position() -> int | None:
    """If our standard input is a file, each run must find it where the first did."""
    with suppress(OSError):
        return os.lseek(0, 0, os.SEEK_CUR)
    return None


def _rewind(position: int | None) -> None:
    if position is not None:
        os.lseek(0, position, os.SEEK_SET)
