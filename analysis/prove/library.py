"""Summaries of the library functions that a file may call without holding their code.

Each takes the engine and the call's first four arguments, and gives the result, if there is one.
None changes any other register or the stack, so none can hide a secret that the real one leaves.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from coldbench.analysis.prove.findings import Gap
from coldbench.analysis.prove.semantics import Value

if TYPE_CHECKING:
    from coldbench.analysis.prove.engine import Engine

Summary = Callable[..., Value | None]

_LONGEST = 1 << 24


def _length(engine: "Engine[Any]", size: Value) -> int:
    if (length := engine.known(size, "the length")) > _LONGEST:
        raise Gap("this length is too great to follow")
    return length


def _fill(engine: "Engine[Any]", target: Value, byte: Value, size: Value, *_: Value) -> Value:
    if length := _length(engine, size):
        engine.write(target, engine.cells(engine.operate("Iop_64to8", (byte,)), 1) * length)
    return target


def _zero(engine: "Engine[Any]", target: Value, size: Value, *_: Value) -> None:
    _fill(engine, target, 0, size)


def _copy(engine: "Engine[Any]", target: Value, source: Value, size: Value, *_: Value) -> Value:
    if length := _length(engine, size):
        engine.copy(target, source, length)
    return target


def _move(engine: "Engine[Any]", target: Value, source: Value, size: Value, *_: Value) -> Value:
    if length := _length(engine, size):
        engine.write(target, engine.read(source, length))
    return target


def _memset_s(engine: "Engine[Any]", target: Value, room: Value, byte: Value, size: Value) -> Value:
    _fortified(_fill, 2)(engine, target, byte, size, room)
    return 0


def _free(engine: "Engine[Any]", block: Value, *_: Value) -> None:
    engine.free(block)


def _zero_and_free(engine: "Engine[Any]", block: Value, size: Value, *_: Value) -> None:
    _zero(engine, block, size)
    engine.free(block)


def _fortified(summary: Summary, size_at: int) -> Summary:
    """The form whose length, argument number `size_at`, is followed by the room in the buffer."""

    def checked(engine: "Engine[Any]", *arguments: Value) -> Value | None:
        size, room = arguments[size_at : size_at + 2]
        if _length(engine, size) > engine.known(room, "the size of the buffer"):
            raise Gap("this length is more than its buffer holds")
        return summary(engine, *arguments)

    return checked


_ZEROING = (
    "bzero explicit_bzero OPENSSL_cleanse sodium_memzero mbedtls_platform_zeroize wc_ForceZero"
)
SUMMARIES: dict[str, Summary] = {
    **dict.fromkeys(_ZEROING.split(), _zero),
    **dict.fromkeys(("memset", "memset_explicit", "explicit_memset", "gnutls_memset"), _fill),
    **dict.fromkeys(("freezero", "CRYPTO_clear_free"), _zero_and_free),
    "memcpy": _copy,
    "memmove": _move,
    "memset_s": _memset_s,
    "free": _free,
    "__explicit_bzero_chk": _fortified(_zero, 1),
    "__memset_chk": _fortified(_fill, 2),
    "__memset_explicit_chk": _fortified(_fill, 2),
    "__memcpy_chk": _fortified(_copy, 2),
    "__memmove_chk": _fortified(_move, 2),
    "__x86_return_thunk": lambda *_: None,  # Linux's spelling of RET
}
