"""Runs one instruction at a time on angr's VEX engine. Subclasses say what an unknown value is.

angr's own states take about a millisecond for an instruction. Here known values stay integers.
Whatever is not listed as understood is a gap.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import iced_x86 as iced
import pyvex
from angr.engines.vex.light import VEXMixin
from iced_x86 import Mnemonic, Register, RegisterExt

from coldbench.analysis.prove import library, models, semantics
from coldbench.analysis.prove.binary import Binary
from coldbench.analysis.prove.findings import Findings, Gap
from coldbench.analysis.prove.semantics import WORD, Value
from coldbench.analysis.prove.state import (
    ARGUMENTS,
    DIRECTION,
    ENTRY_SP,
    FLAGS,
    HALTED,
    RAX,
    RCX,
    RDI,
    RETURNED,
    RSI,
    RSP,
    VECTORS,
    Cell,
    State,
)

S = TypeVar("S", bound=State[Any])

_NO_EFFECT = {
    *(Mnemonic.NOP, Mnemonic.ENDBR64, Mnemonic.PAUSE, Mnemonic.CLI),
    *(Mnemonic.LFENCE, Mnemonic.MFENCE, Mnemonic.SFENCE),
}
# These change no value, but their addresses show in the cache.
_PREFETCHES = {n for name, n in vars(Mnemonic).items() if name.startswith(("PREFETCH", "CLFLUSH"))}
_STORE_STRING = {Mnemonic.STOSB, Mnemonic.STOSW, Mnemonic.STOSD, Mnemonic.STOSQ}
_MOVE_STRING = {Mnemonic.MOVSB, Mnemonic.MOVSW, Mnemonic.MOVSD, Mnemonic.MOVSQ}
_LONGEST_STRING = 1 << 24

# VEX fixes the outcome of some others. XBEGIN, for one, always aborts.
_SCALAR_FEATURES = {
    getattr(iced.CpuidFeature, name)
    for name in (
        *("INTEL8086", "INTEL186", "INTEL386", "INTEL486", "X64", "CMOV", "SSE2"),
        *("ADX", "BMI1", "BMI2", "LZCNT", "MOVBE", "POPCNT"),
    )
}
_IDLE = {"Ist_IMark", "Ist_NoOp", "Ist_AbiHint", "Ist_MBE"}
_STATEMENTS = {"Ist_WrTmp", "Ist_Put", "Ist_Store", "Ist_Exit", "Ist_CAS"}
_EXPRESSIONS = {f"Iex_{kind}" for kind in ("Get", "RdTmp", "Const", "Load", "Unop", "Binop", "ITE")}
_JUMPS = {"Ijk_Boring", "Ijk_Call", "Ijk_Ret"}
_SIZES = {"Ity_I8": 1, "Ity_I16": 2, "Ity_I32": 4, "Ity_I64": 8}
_INFO = iced.InstructionInfoFactory()
_NO_MODEL = "this instruction has no model"


@dataclass(frozen=True)
class _Step:
    after: int
    run: Callable[["Engine[Any]"], None]


class Engine(VEXMixin, ABC, Generic[S]):  # type: ignore[misc]
    state: S

    def __init__(self, binary: Binary, findings: Findings) -> None:
        super().__init__(binary.project)
        self.binary, self.findings = binary, findings
        self.forks: list[S] = []
        self._left = False

    @abstractmethod
    def get(self, offset: int, size: int) -> Value:
        """A register's value."""

    @abstractmethod
    def load(self, address: Value, size: int) -> Value: ...

    @abstractmethod
    def cells(self, value: Value, size: int) -> list[Cell]: ...

    @abstractmethod
    def read(self, address: Value, size: int) -> list[Cell]: ...

    @abstractmethod
    def write(self, address: Value, cells: list[Cell]) -> None: ...

    @abstractmethod
    def operate(self, name: str, arguments: tuple[Value, ...]) -> Value: ...

    @abstractmethod
    def select(self, condition: Value, if_true: Value, if_false: Value, bits: int) -> Value: ...

    @abstractmethod
    def decide(self, condition: Value, target: int) -> bool:
        """Say whether this path jumps. If either could be, add the one that does to `forks`."""

    @abstractmethod
    def known(self, value: Value, what: str) -> int:
        """The integer that a value must be for the path to be followed."""

    def compute(self, effect: models.Effect, address: Value) -> None:
        raise Gap(_NO_MODEL)

    def prefetch(self, address: Value) -> None:
        """Called with the address of a prefetch."""

    def flush_caches(self) -> None:
        """Called for WBINVD."""

    def free(self, block: Value) -> None:
        raise Gap("the heap has no model")

    def bind(self, function: str) -> None:
        """Called before a library function that the dynamic linker may first have to look up."""

    def copy(self, target: Value, source: Value, size: int) -> None:
        """From the first byte to the last."""
        cells = self.read(source, size)
        distance = self.operate("Iop_Sub64", (target, source))
        if 0 < self.known(distance, "the distance of a copy") < size:
            raise Gap("this copy overlaps itself")
        self.write(target, cells)

    def breach(self, rule: str, message: str) -> None:
        self.findings.add_breach(rule, message, self.state.trace)

    def put(self, offset: int, value: Value, size: int = 8) -> None:
        self.state.registers[offset : offset + size] = self.cells(value, size)

    def enter(self, state: S, function: str | int, arguments: Sequence[Value]) -> None:
        """Prepare a call from outside, as the System V ABI has it."""
        self.state = state
        for offset, value in zip(ARGUMENTS, arguments, strict=False):
            self.put(offset, value)
        self.put(RSP, ENTRY_SP)
        self.put(DIRECTION, 1)
        self.put(FLAGS, 0)  # the flags are a copy of the first operand, which is unknown
        state.memory.write(ENTRY_SP, self.cells(RETURNED, 8))
        state.at = state.next = self.binary.address(function)
        state.calls = ()

    def follow(self, state: S, stops: Any = ()) -> list[S]:
        """Run a path until it forks, ends, or is about to run an address in `stops`."""
        self.state, self.forks = state, []
        steps, count, trace = self.binary.steps, self.findings.count_instruction, state.trace
        try:
            while not self.forks and state.next not in (RETURNED, HALTED):
                count(trace)
                address = state.next
                if address not in steps:
                    steps[address] = _translate(self.binary, address)
                state.at, state.next = address, steps[address].after
                steps[address].run(self)
                if state.next in stops:
                    break
        except Gap as gap:
            self.findings.add_gap(str(gap), trace)
            return self.forks
        return [*self.forks, state]

    def _run_lifted(self, block: Any, statements: list[Any]) -> None:
        self.irsb, self.tmps, self._left = block, [None] * block.tyenv.types_used, False
        for statement in statements:
            self._vex_stmt_handlers[statement.tag_int](statement)
            if self._left:
                return
        state = self.state
        target = self.known(self._handle_vex_expr(block.next), "the target of a jump")
        if block.jumpkind == "Ijk_Ret":
            state.return_to(target)
            return
        if target in (RETURNED, HALTED):
            raise Gap("this leaves the function without returning")
        if block.jumpkind == "Ijk_Call":
            state.calls = (*state.calls, (state.at, state.next))
        state.next = target

    def _run_modelled(self, instruction: iced.Instruction, effects: Sequence[Any]) -> None:
        address = self._address(instruction)
        for effect in effects:
            self.compute(effect, address)

    def _run_prefetch(self, instruction: iced.Instruction) -> None:
        self.prefetch(self._address(instruction))

    def _run_string(self, width: int, moves: bool) -> None:
        size = width * self.known(self.get(RCX, 8), "the count of a string instruction")
        if self.known(self.get(DIRECTION, 8), "the direction flag") != 1 or size > _LONGEST_STRING:
            raise Gap("this string instruction runs backwards, or too far")
        if not size:
            return
        target = self.get(RDI, 8)
        if moves:
            source = self.get(RSI, 8)
            self.copy(target, source, size)
            self.put(RSI, self.operate("Iop_Add64", (source, size)))
        else:
            self.write(target, self.cells(self.get(RAX, width), width) * (size // width))
        self.put(RDI, self.operate("Iop_Add64", (target, size)))
        self.put(RCX, 0)

    def _run_library(self, function: str) -> None:
        if function in self.binary.bound_lazily:
            self.bind(function)
        result = library.SUMMARIES[function](self, *(self.get(at, 8) for at in ARGUMENTS[:4]))
        if result is not None:
            self.put(RAX, result)
        top = self.get(RSP, 8)
        self.state.return_to(self.known(self.load(top, 8), "the target of a jump"))
        self.put(RSP, self.operate("Iop_Add64", (top, 8)))

    def _halt(self) -> None:
        self.state.next = HALTED

    def _address(self, instruction: iced.Instruction) -> Value:
        """That of the operand in memory, if there is one."""
        if instruction.is_ip_rel_memory_operand:
            return instruction.ip_rel_memory_address
        address: Value = instruction.memory_displacement & WORD
        if base := instruction.memory_base:
            address = self.operate("Iop_Add64", (self.get(models.general(base), 8), address))
        if index := instruction.memory_index:
            offset = self.get(models.general(index), 8)
            if instruction.memory_index_scale > 1:
                offset = self.operate("Iop_Mul64", (offset, instruction.memory_index_scale))
            address = self.operate("Iop_Add64", (address, offset))
        return address

    # VEXMixin's hooks.

    def _handle_vex_expr(self, expression: Any) -> Value:
        return self._vex_expr_handlers[expression.tag_int](expression)

    def _handle_vex_expr_Get(self, expression: Any) -> Value:
        return self.get(expression.offset, _SIZES[expression.ty])

    def _handle_vex_expr_ITE(self, expression: Any) -> Value:
        parts = (expression.cond, expression.iftrue, expression.iffalse)
        condition, if_true, if_false = map(self._handle_vex_expr, parts)
        return self.select(condition, if_true, if_false, expression.result_size(self.irsb.tyenv))

    def _perform_vex_expr_Load(self, address: Value, kind: str, endness: str) -> Value:
        return self.load(address, _SIZES[kind])

    def _perform_vex_expr_Op(self, name: str, arguments: Sequence[Value]) -> Value:
        return self.operate(name, tuple(arguments))

    def _perform_vex_expr_CCall(self, name: str, kind: str, arguments: Sequence[Value]) -> Value:
        return self.operate(name, semantics.without_stale_flags(name, tuple(arguments)))

    def _handle_vex_stmt_Put(self, statement: Any) -> None:
        size = _SIZES[statement.data.result_type(self.irsb.tyenv)]
        self.put(statement.offset, self._handle_vex_expr(statement.data), size)

    def _handle_vex_stmt_Store(self, statement: Any) -> None:
        size = _SIZES[statement.data.result_type(self.irsb.tyenv)]
        address, value = map(self._handle_vex_expr, (statement.addr, statement.data))
        self.write(address, self.cells(value, size))

    def _perform_vex_stmt_CAS_storeg(
        self, address: Value, value: Value, condition: Value, kind: str, endness: str
    ) -> None:
        size = _SIZES[kind]
        value = self.select(condition, value, self.load(address, size), 8 * size)
        self.write(address, self.cells(value, size))

    def _perform_vex_stmt_Exit(self, condition: Value, target: int, kind: str) -> None:
        if kind != "Ijk_Boring":
            if self.known(condition, "whether this instruction faults"):
                raise Gap("this instruction faults")
        elif self.decide(condition, target):
            self.state.next, self._left = target, True


def _translate(binary: Binary, address: int) -> _Step:
    if (function := binary.imports.get(address)) in library.SUMMARIES:
        return _Step(address, partial(Engine._run_library, function=function))
    instruction = binary.to_run(address)
    return _Step(instruction.next_ip, _action(binary, instruction))


def _action(binary: Binary, instruction: iced.Instruction) -> Callable[[Engine[Any]], None]:
    mnemonic = instruction.mnemonic
    if mnemonic in _NO_EFFECT:
        return lambda engine: None
    if mnemonic == Mnemonic.HLT:
        return Engine._halt
    if mnemonic == Mnemonic.WBINVD:
        return lambda engine: engine.flush_caches()
    info = _INFO.info(instruction)
    if _has_flat_addresses(instruction, info):
        if mnemonic in _PREFETCHES:
            return partial(Engine._run_prefetch, instruction=instruction)
        if instruction.is_string_instruction and instruction.has_rep_prefix:
            width = iced.MemorySizeExt.size(instruction.memory_size)
            if mnemonic in _STORE_STRING | _MOVE_STRING:
                return partial(Engine._run_string, width=width, moves=mnemonic in _MOVE_STRING)
        if effects := models.model(instruction):
            return partial(Engine._run_modelled, instruction=instruction, effects=effects)
    if not instruction.is_invalid and _is_scalar(instruction, info):
        code = binary.code_at(instruction.ip)[: instruction.len]
        # Any optimisation would drop a load whose result is unused, and with it its address.
        block = pyvex.lift(code, instruction.ip, binary.project.arch, max_inst=1, opt_level=0)
        statements = [s for s in block.statements if s.tag not in _IDLE]
        if block.size == len(code) and block.jumpkind in _JUMPS and _are_understood(statements):
            return partial(Engine._run_lifted, block=block, statements=statements)
    return _refuse


def _refuse(engine: Engine[Any]) -> None:
    raise Gap(_NO_MODEL)


def _has_flat_addresses(instruction: iced.Instruction, info: iced.InstructionInfo) -> bool:
    parts = [instruction.memory_base, instruction.memory_index]
    parts += [used.base for used in info.used_memory()]
    return instruction.segment_prefix not in (Register.FS, Register.GS) and all(
        part in (Register.NONE, Register.RIP) or RegisterExt.is_gpr64(part) for part in parts
    )


def _is_scalar(instruction: iced.Instruction, info: iced.InstructionInfo) -> bool:
    """VEX takes some other instructions for no-ops, so its acceptance alone is not enough."""
    return (
        not instruction.is_privileged
        and _SCALAR_FEATURES.issuperset(instruction.cpuid_features())
        and (
            instruction.mnemonic == Mnemonic.LEA
            or bool(info.used_memory())
            or _is_bare(instruction)
        )
        and all(
            RegisterExt.is_gpr(used.register) or used.register == Register.FS
            for used in info.used_registers()
        )
    )


def _is_bare(instruction: iced.Instruction) -> bool:
    return all(instruction.op_kind(n) != iced.OpKind.MEMORY for n in range(instruction.op_count))


def _are_understood(statements: list[Any]) -> bool:
    for statement in statements:
        if statement.tag not in _STATEMENTS or getattr(statement, "offset", 0) >= VECTORS:
            return False
        if statement.tag == "Ist_CAS" and statement.dataHi is not None:
            return False
        for expression in statement.expressions:
            if expression.tag == "Iex_CCall":
                if expression.cee.name not in semantics.FLAG_HELPERS:
                    return False
            elif expression.tag not in _EXPRESSIONS or getattr(expression, "offset", 0) >= VECTORS:
                return False
    return True
