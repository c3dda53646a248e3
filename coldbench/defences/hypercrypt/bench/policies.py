"""Each replacement policy beside the offline optimum, on traces that one guest records."""

from collections.abc import Iterator, Sequence

from coldbench.bench.base import Figure, Options, Row, compare
from coldbench.defences.hypercrypt.bench import workloads
from coldbench.defences.hypercrypt.bench.lab import PATIENCE, booted
from coldbench.defences.hypercrypt.replay import OPTIMUM, replay
from coldbench.defences.hypercrypt.settings import POLICIES
from coldbench.errors import BrokenError
from coldbench.progress import stage

WINDOWS = (768, 1024)
DEFAULT, PAPERS, TOTAL = "reuse", "second-chance", "all"

_RECORDER = {"encrypt": False, "window": 384, "policy": "fifo", "drain": 0}
_PAGES = "pages of "
_MOST_FAULTS = 1 << 25
_REQUESTS = 60
_COMMANDS = {"nginx": workloads.requests(_REQUESTS)} | workloads.PROGRAMS | workloads.HELD_OUT
_TARGETS = {TOTAL: 0.75} | dict.fromkeys(("boot", *_COMMANDS), 1.05)


def _name(policy: str, workload: str, window: int) -> str:
    return f"policy {policy}, window {window}, {workload}"


def record() -> dict[str, Sequence[int]]:
    """A trace of each workload."""
    with booted(workloads.SPEC, _RECORDER | {"trace": _MOST_FAULTS}) as lab:
        traces: dict[str, Sequence[int]] = {"boot": lab.hypervisor.trace()}
        lab.run(workloads.START_NGINX + workloads.MAKE_INPUT, timeout=PATIENCE)
        for name, command in _COMMANDS.items():
            stage(f"tracing {name}")
            start = lab.hypervisor.status().faults
            lab.run(command, timeout=PATIENCE)
            traces[name] = lab.hypervisor.trace()[start:]
        if lab.hypervisor.status().faults > _MOST_FAULTS:
            raise BrokenError("the trace is full; a busy host adds the faults of many timer ticks")
    return traces


def _row(name: str, unit: str, counts: dict[str, int], policy: str, share: float | None) -> Row:
    """The optimum reads nothing ahead, so it limits a policy's pages but not its faults."""
    return compare(
        "hypercrypt",
        name,
        unit,
        Figure(counts[policy], 0),
        Figure(counts[PAPERS], 0),
        "second chance",
        where="emulated",
        lower_is_better=True,
        limit=counts[OPTIMUM],
        target=share * counts[PAPERS] if share else None,
    )


def compare_on(traces: dict[str, Sequence[int]]) -> Iterator[Row]:
    """Second chance is each row's peer."""
    everyone = (*POLICIES, OPTIMUM)
    for window in WINDOWS:
        costs = {
            workload: {policy: replay(trace, window, policy) for policy in everyone}
            for workload, trace in traces.items()
        }
        for workload in (*costs, TOTAL):
            parts = costs.values() if workload == TOTAL else [costs[workload]]
            faults = {policy: sum(part[policy].faults for part in parts) for policy in everyone}
            pages = {policy: sum(part[policy].pages for part in parts) for policy in everyone}
            name = _name(DEFAULT, workload, window)
            yield _row(_name("fifo", workload, window), "faults", faults, "fifo", None)
            yield _row(name, "faults", faults, DEFAULT, _TARGETS[workload])
            yield _row(_PAGES + name, "pages", pages, DEFAULT, None)


def rows(options: Options) -> Iterator[Row]:
    names = (_PAGES + _name(p, each, w) for p in POLICIES for each in _TARGETS for w in WINDOWS)
    if any(map(options.wants, names)):
        yield from compare_on(record())
