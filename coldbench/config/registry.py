"""The defences and attacks that installed packages offer by entry points, ours among them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

from coldbench.config.validation import unknown
from coldbench.errors import InputError

_T = TypeVar("_T")


class Registry(Mapping[str, type[_T]]):
    """Subclasses of `base` by name. Each is imported only when it is looked up.

    The names in `first` lead every listing, and the others follow by the alphabet.
    """

    def __init__(self, kind: str, base: type, first: Sequence[str]) -> None:
        self.kind, self._base, self._first = kind, base, first

    @cached_property
    def entries(self) -> dict[str, list[EntryPoint]]:
        found: dict[str, list[EntryPoint]] = {}
        for entry in entry_points(group=f"coldbench.{self.kind}s"):
            found.setdefault(entry.name, []).append(entry)
        return {name: found[name] for name in (*self._first, *sorted(found)) if name in found}

    def entry(self, name: str) -> EntryPoint:
        """Raises InputError unless exactly one package offers the name."""
        if name not in self:
            raise InputError(unknown(self.kind, name, self))
        entry, *others = self.entries[name]
        if others:
            packages = " and ".join(sorted(map(package_of, (entry, *others))))
            raise InputError(f"the packages {packages} each have a {self.kind} named {name!r}")
        return entry

    def __getitem__(self, name: str) -> type[_T]:
        entry = self.entry(name)
        subject = f"the {self.kind} {name!r} of the package {package_of(entry)}"
        try:
            found: type[_T] = entry.load()
        except Exception as error:  # A stranger's module can raise anything.
            raise InputError(f"{subject} does not load: {error!r}") from error
        if not (isinstance(found, type) and issubclass(found, self._base)):
            raise InputError(f"{subject} is not a subclass of {self._base.__name__}")
        return found

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else "coldbench"
