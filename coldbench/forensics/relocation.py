"""Kernel addresses of a boot that has ended, in the terms of the next boot, which can name them."""

from dataclasses import dataclass
from typing import Self

from coldbench.emu.guest import Guest

_STARTS = """grep -m1 ' _text$' /proc/kallsyms | awk '{ print $3, $1 }'
awk '{ print $1, $6 }' /proc/modules"""


@dataclass(frozen=True)
class Layout:
    """Where the kernel and each of its modules start. That can differ at each boot."""

    starts: dict[str, int]

    @classmethod
    def of(cls, guest: Guest) -> Self:
        lines = guest.run(_STARTS, stage="reading the kernel's layout").output.splitlines()
        return cls({name: int(start, 16) for name, start in map(str.split, lines)})

    def moved(self, address: int, to: "Layout") -> int | None:
        """The same place in another layout; None if that lacks its module."""
        start, name = max(((s, n) for n, s in self.starts.items() if s <= address), default=(0, ""))
        return address - start + to.starts[name] if name in to.starts else None
