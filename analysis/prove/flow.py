"""Follows secrets through a routine, over all values of its inputs at once.

Whatever is computed from a secret is secret. Both sides of an undecided branch are followed, and
paths that meet again are joined until nothing changes, which covers loops of any length.
"""

from dataclasses import dataclass

from coldbench.analysis.prove import labels, semantics, spec
from coldbench.analysis.prove.binary import Binary, Span
from coldbench.analysis.prove.engine import Engine
from coldbench.analysis.prove.findings import Findings, Gap
from coldbench.analysis.prove.labels import PUBLIC, SECRET, Labels
from coldbench.analysis.prove.leftovers import Leftover, Leftovers, Store, written
from coldbench.analysis.prove.models import Effect, Operand
from coldbench.analysis.prove.spec import (
    ADDRESSES,
    BRANCHES,
    REGISTERS,
    STORES,
    WIPED,
    Buffer,
    Routine,
)
from coldbench.analysis.prove.state import (
    ARGUMENTS,
    CALLER_SAVED,
    DEBUG,
    ENTRY_SP,
    FLAGS,
    FS_BASE,
    GENERAL,
    HALTED,
    MSRS,
    PAGE,
    RAX,
    REGISTERS_SIZE,
    RETURNED,
    RSP,
    STACK,
    VECTOR_COUNT,
    VECTOR_SIZE,
    VECTORS,
    XCR0,
    Memory,
    State,
)
from coldbench.errors import InputError

_LARGEST_BUFFER = 1 << 20
_THREAD = 0x7B00_0000_0000
_CANARY = Span(_THREAD + 0x28, 8)
"""A stack protector's. Nothing else that FS points to is known."""
_DEEPEST_CALL = 64
_LINKER_STACK = 4096
"""What binding a function takes: XSAVE's area, and the frames of the search."""

_VECTORS = {f"vector {n}": (VECTORS + n * VECTOR_SIZE, VECTOR_SIZE) for n in range(VECTOR_COUNT)}
_GENERAL = {name.upper(): (offset, 8) for name, offset in GENERAL.items()}
_REGISTERS = _VECTORS | _GENERAL
_CALLEE_SAVED = {name: place for name, place in _GENERAL.items() if place[0] not in CALLER_SAVED}


@dataclass
class _Notes:
    output: int = 0
    """A bit for each byte of output that has been stored."""
    gave_verdict: bool = False
    bound: frozenset[str] = frozenset()
    """The library functions that have surely been called."""


_State = State[_Notes]


def _by_linker(function: str) -> str:
    return (
        f"by the dynamic linker, which saves the registers there at the first call of {function}; "
        "link with -Wl,-z,now"
    )


class Flow(Engine[_State]):
    def __init__(self, binary: Binary, findings: Findings, routine: Routine) -> None:
        super().__init__(binary, findings)
        self._routine = routine
        self._buffers = list(dict.fromkeys(a for a in routine.arguments if isinstance(a, Buffer)))
        self._labels, self._leftovers = Labels(len(self._buffers)), Leftovers()
        # A routine that only wipes has no need to read.
        self._read_a_secret = any(b.wipe for b in self._buffers) or bool(routine.wipe_symbols)
        self._wiped = Span(ENTRY_SP - routine.stack, routine.stack)
        self._working_memory = (self._wiped, *map(binary.symbol, routine.wipe_symbols))
        self._verdict = binary.symbol(routine.verdict_in) if routine.verdict_in else Span(0, 0)
        if len(routine.arguments) > len(ARGUMENTS):
            raise InputError(f"a routine can have at most {len(ARGUMENTS)} arguments")
        if not all(0 < buffer.size <= _LARGEST_BUFFER for buffer in self._buffers):
            raise InputError(f"a buffer must have from 1 to {_LARGEST_BUFFER} bytes")
        if not 0 <= routine.stack <= ENTRY_SP - STACK.start:
            raise InputError(f"the stack must have from 0 to {ENTRY_SP - STACK.start} bytes")
        if not binary.is_code(binary.address(routine.function)):
            raise InputError(f"{routine.function} is not code")

    def explore(self) -> None:
        seen: dict[tuple[int, ...], _State] = {}
        waiting: dict[tuple[int, ...], _State] = {(): self._start()}
        returned = False
        while waiting:
            # The earliest first, so that what follows a loop runs once the loop has settled.
            for state in self.follow(waiting.pop(min(waiting)).fork()):
                self.state = state
                place = (*(back for _, back in state.calls), state.next, state.notes.gave_verdict)
                if state.next == RETURNED:
                    returned = True
                    self.findings.paths += 1
                    self._check_registers()
                    self._check_memory()
                elif state.next == HALTED:
                    self.findings.add_gap("the routine halts", state.trace)
                elif len(state.calls) > _DEEPEST_CALL:
                    self.findings.add_gap("this recursion has no known end", state.trace)
                elif seen.setdefault(place, state) is state or self._join(seen[place], state):
                    waiting[place] = seen[place]
        if not returned:
            self.findings.add_gap("no path returns")
        if not self._read_a_secret:
            self.findings.add_gap("no path reads a secret, so the inputs may be given wrongly")

    def _start(self) -> _State:
        routine, memory = self._routine, Memory(self.binary, PUBLIC)
        state = State(self.binary, [PUBLIC] * REGISTERS_SIZE, memory, _Notes())
        secrets = [self._span(n) for n, buffer in enumerate(self._buffers) if buffer.secret]
        for name in (*routine.secret_symbols, *routine.wipe_symbols):
            secrets.append(self.binary.symbol(name))
            if not secrets[-1].size:
                raise InputError(f"the symbol {name!r} has no size")
            if self.binary.is_constant(secrets[-1].start, secrets[-1].size):
                raise InputError(
                    f"{name!r} is a constant, so the compiler may have built its value into the "
                    "code; make it a global variable"
                )
        for span in secrets:
            memory.write(span.start, [SECRET] * span.size)
        if routine.debug_registers:
            state.registers[DEBUG:MSRS] = [SECRET] * (MSRS - DEBUG)
        self.enter(state, routine.function, [self._argument(a) for a in routine.arguments])
        self.put(FS_BASE, _THREAD)
        memory.write(_CANARY.start, [0] * _CANARY.size)
        return state

    def _argument(self, argument: spec.Argument) -> int:
        if isinstance(argument, Buffer):
            return self._span(self._buffers.index(argument)).start
        if isinstance(argument, spec.Word):
            return SECRET if argument is spec.SECRET else PUBLIC
        return argument & semantics.WORD

    def _holding_secrets(self, registers: dict[str, tuple[int, int]]) -> list[str]:
        cells = self.state.registers
        return [name for name, (at, size) in registers.items() if SECRET in cells[at : at + size]]

    def _check_registers(self) -> None:
        cells = self.state.registers
        left = self._holding_secrets(_REGISTERS if self._routine.cleared == "all" else _VECTORS)
        flags = tuple(labels.value(cells[at : at + 8]) for at in range(FLAGS, FLAGS + 32, 8))
        if self._routine.cleared == "all" and SECRET in semantics.without_stale_flags("", flags):
            left.append("the flags")
        if left:
            self.breach(REGISTERS, f"a secret is left in {', '.join(left)}")

    def _check_memory(self) -> None:
        """Secrets may stay only where the caller has said that it keeps them."""
        if not self._wants(WIPED):
            return
        routine, memory = self._routine, self.state.memory
        kept = [
            self._wiped,
            *(
                self.binary.symbol(n)
                for n in routine.secret_symbols
                if n not in routine.wipe_symbols
            ),
            *(
                self._span(number)
                for number, buffer in enumerate(self._buffers)
                if (buffer.secret or buffer.takes != "nothing") and not buffer.wipe
            ),
        ]
        self._report("is left", self._leftovers.find(memory, written(memory), kept))

    def _report(self, fate: str, left: Leftover | None) -> None:
        if not left:
            return
        where = self._describe(left.span.start)
        if left.store and left.store.binding:
            self.breach(WIPED, f"a secret is left on the stack {_by_linker(left.store.binding)}")
            return
        message = f"a secret {fate} {where}, for {left.span.size} byte{'s' * (left.span.size > 1)}"
        if left.store:
            message += f"; it is stored at {self.binary.trace(left.store.at, (), ()).site}"
        self.breach(WIPED, message)

    def _wants(self, rule: str) -> bool:
        return rule in self._routine.rules and self.findings.wants(rule)

    def breach(self, rule: str, message: str) -> None:
        if rule in self._routine.rules:
            super().breach(rule, message)

    # Values.

    def get(self, offset: int, size: int) -> int:
        return labels.value(self._noted(self.state.registers[offset : offset + size]))

    def load(self, address: int, size: int) -> int:
        return labels.value(self.read(address, size))

    def cells(self, value: int, size: int) -> list[int]:
        return labels.cells(value, size)

    def operate(self, name: str, arguments: tuple[int, ...]) -> int:
        return self._labels.operate(name, arguments)

    def select(self, condition: int, if_true: int, if_false: int, bits: int) -> int:
        if condition >= 0:
            return if_true if condition else if_false
        return SECRET if condition == SECRET else self._labels.either(if_true, if_false)

    def compute(self, effect: Effect, address: int) -> None:
        size = effect.target.size
        if effect.copies:
            cells = self._operand(effect.sources[0], address)
        elif effect.sources:
            inputs = [self._operand(source, address) for source in effect.sources]
            cells = [SECRET if any(SECRET in cells for cells in inputs) else PUBLIC] * size
        else:
            cells = [0] * size
        if (offset := effect.target.offset) is None:
            self.write(address, cells)
        else:
            self.state.registers[offset : offset + size + effect.zeroed] = (
                cells + [0] * effect.zeroed
            )

    def _operand(self, operand: Operand, address: int) -> list[int]:
        if operand.offset is None:
            return self.read(address, operand.size)
        return self._noted(self.state.registers[operand.offset : operand.offset + operand.size])

    def _noted(self, cells: list[int]) -> list[int]:
        self._read_a_secret = self._read_a_secret or SECRET in cells
        return cells

    # Control.

    def decide(self, condition: int, target: int) -> bool:
        if condition >= 0:
            return bool(condition)
        state = self.state
        if condition == SECRET:
            if self._verdict.holds(state.at) and not state.notes.gave_verdict:
                state.notes.gave_verdict = True
            else:
                self.breach(BRANCHES, "this branch depends on a secret")
                # What either side goes on to do can carry the secret, unseen by the other rules.
                self.findings.add_gap("a branch on a secret hides where it flows", state.trace)
        other = state.fork(f"goes to {self.binary.place(target)}")
        other.next = target
        self.forks.append(other)
        state.choose(f"does not go to {self.binary.place(target)}")
        return False

    def known(self, value: int, what: str) -> int:
        if value == SECRET:
            self.breach(BRANCHES, f"{what} depends on a secret")
        if value < 0:
            raise Gap(f"{what} is not known")
        return value

    # Memory.

    def prefetch(self, address: int) -> None:
        if address == SECRET:
            self.breach(ADDRESSES, "this address depends on a secret")

    def read(self, address: int, size: int) -> list[int]:
        self.prefetch(address)
        if address >= 0:
            self._check_bounds(address, size)
            return self._noted(self.state.memory.read(address, size))
        if (number := self._labels.buffer_of(address)) is None:
            return self._noted([SECRET] * size)  # it could be anything in memory
        span = self._span(number)
        cells = self._noted(self.state.memory.read(span.start, span.size))
        return [SECRET if SECRET in cells else PUBLIC] * size

    def write(self, address: int, cells: list[int]) -> None:
        self.prefetch(address)
        number, secret, memory = self._labels.buffer_of(address), SECRET in cells, self.state.memory
        buffer = None if number is None else self._buffers[number]
        if buffer:
            allowed = buffer.takes != "nothing"
        else:
            allowed = any(span.holds(address, len(cells)) for span in self._working_memory)
        if secret and not allowed:
            self.breach(STORES, f"a secret is stored {self._describe(address)}")
        if secret and not self.binary.is_code(self.state.at):
            self._spoil_scratch_registers()
        if address >= 0:
            self._check_bounds(address, len(cells))
            if self.binary.is_constant(address, len(cells)):
                raise Gap("this overwrites code or constants")
            if number is not None and self._buffers[number].takes == "output":
                self._store_output(number, address, cells)
            span = Span(address, len(cells))
            memory.write(address, cells)
        elif number is not None:
            span = self._span(number)
            old = memory.read(span.start, span.size)
            memory.write(span.start, [SECRET if secret or c == SECRET else PUBLIC for c in old])
        else:
            raise Gap("this store could go anywhere")
        if secret and self._wants(WIPED):
            self._leftovers.note(span, Store(self._own_instruction()))

    # Library functions.

    def _own_instruction(self) -> int:
        """The one that is running or, in a library function, its call."""
        state = self.state
        return state.calls[-1][0] if state.calls and state.at in self.binary.imports else state.at

    def free(self, block: int) -> None:
        if not block:
            return
        if (number := self._labels.buffer_of(block)) is None:
            raise Gap("this frees memory that is not one of the arguments")
        if held := self._holding_secrets(_CALLEE_SAVED):
            message = f"this may save {held[0]}, which holds a secret, on the stack"
            self.findings.add_gap(message, self.state.trace)
        self._report("is freed", self._leftovers.find(self.state.memory, [self._span(number)]))

    def bind(self, function: str) -> None:
        """The dynamic linker saves the registers on the stack while it looks a function up."""
        notes = self.state.notes
        if function not in notes.bound and self._holding_secrets(_REGISTERS):
            top = self.known(self.get(RSP, 8), "the stack pointer")
            saved = Span(top - _LINKER_STACK, _LINKER_STACK)
            if not self._wiped.holds(saved.start, saved.size):
                self.breach(STORES, f"a secret is stored on the stack {_by_linker(function)}")
            self.state.memory.write(saved.start, [SECRET] * saved.size)
            self._leftovers.note(saved, Store(self.state.at, function))
        notes.bound |= {function}

    def _spoil_scratch_registers(self) -> None:
        """A summary has stored a secret. The real function may move it through any of these."""
        self.state.registers[VECTORS:XCR0] = [SECRET] * (XCR0 - VECTORS)
        for offset in set(CALLER_SAVED) - {RAX}:
            self.put(offset, SECRET)

    def _store_output(self, number: int, address: int, cells: list[int]) -> None:
        first = sum(buffer.size for buffer in self._buffers[:number])
        bits = (1 << len(cells)) - 1 << first + address - self._span(number).start
        notes = self.state.notes
        if notes.output & bits and (any(cells) or not self._buffers[number].discardable):
            self.breach(STORES, "this overwrites a secret in the output, so that was not final")
        if SECRET in cells:
            notes.output |= bits

    def _check_bounds(self, address: int, size: int) -> None:
        number = self._labels.buffer_of(address)
        given = (STACK, _CANARY, *self.binary.memory) if number is None else (self._span(number),)
        if not any(span.holds(address, size) for span in given):
            raise Gap(f"this reaches {self._describe(address)}, outside the memory that is given")

    def _describe(self, address: int) -> str:
        if (number := self._labels.buffer_of(address)) is not None:
            argument = self._routine.arguments.index(self._buffers[number]) + 1
            offset = f" at offset {address - self._span(number).start}" if address >= 0 else ""
            return f"in argument {argument}{offset}"
        if STACK.holds(address):
            return f"on the stack, {ENTRY_SP - address} bytes below the return address"
        return self.binary.variable(address) if address >= 0 else "at an unknown address"

    def _span(self, number: int) -> Span:
        return Span(labels.start_of(number), self._buffers[number].size)

    def _join(self, state: _State, other: _State) -> bool:
        """Widen `state` to cover `other` too. Returns whether it had to."""
        output = state.notes.output | other.notes.output
        registers = self._labels.joined(state.registers, other.registers)
        bound = state.notes.bound & other.notes.bound
        widened = (output, bound, registers) != (
            state.notes.output,
            state.notes.bound,
            state.registers,
        )
        state.notes.output, state.notes.bound, state.registers = output, bound, registers
        for number in state.memory.changed.keys() | other.memory.changed.keys():
            page = state.memory.page(number)
            if (joined := self._labels.joined(page, other.memory.page(number))) != page:
                state.memory.write(number * PAGE, joined)
                widened = True
        if widened:
            state.choices = other.choices
        return widened
