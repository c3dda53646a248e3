"""Who holds an address in an image of a Linux guest: a process, the page cache or the kernel."""

from collections.abc import Iterable
from pathlib import Path

from coldbench.analysis import volatility
from coldbench.analysis.volatility.owner import Owner
from coldbench.analysis.volatility.session import find_owners
from coldbench.analysis.volatility.symbols import TABLE, write_symbol_table
from coldbench.defences.victim import LinuxVictim
from coldbench.emu.cache import Build, cached
from coldbench.emu.guest.unpacked import unpacked_kernel
from coldbench.errors import InputError
from coldbench.systems.victim import Victim


def symbols(kernel: str | Path | None = None) -> Path:
    """The folder for `vol --symbol-dirs` that describes a vmlinux, by default the guests' own."""
    vmlinux = Path(kernel) if kernel else unpacked_kernel() / "vmlinux"
    if not vmlinux.is_file():
        raise InputError(f"{vmlinux} is not a file")

    def recipe(build: Build) -> None:
        write_symbol_table(vmlinux, build.out)

    makers = (volatility.PLUGINS.with_name(f"{name}.py") for name in ("btf", "kallsyms", "symbols"))
    return cached("symbols", [vmlinux, *makers], recipe)


def holders(
    victim: Victim, ram: Path, addresses: Iterable[int], notes: list[str]
) -> dict[int, Owner]:
    """The holder of each address in an image of a victim's RAM. It takes some seconds.

    If they cannot be named, the reason is added to `notes`.
    """
    try:
        if not isinstance(victim, LinuxVictim) or not (kernel := victim.guest.vmlinux()):
            raise InputError("that is known only for Debian's kernel")
        found = find_owners(ram, addresses, symbols(kernel) / TABLE)
        return {each.address: each for each in found}
    # Volatility fails in many ways on a kernel caught in mid-change. That must not cost a verdict.
    except Exception as error:
        notes.append(f"Who holds the copies is not shown: {str(error).replace(str(ram), 'RAM')}.")
        return {}
