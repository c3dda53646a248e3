"""Run Volatility 3 as a library on one image."""

import importlib
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coldbench.analysis.images.image import open_image
from coldbench.analysis.volatility.owner import Owner
from coldbench.errors import BrokenError, InputError


class NoKernel(BrokenError):
    """The image holds no running kernel that the symbol table describes."""


def find_owners(image: str | Path, addresses: Iterable[int], table: Path) -> list[Owner]:
    """Who owns each physical address in an image of the kernel that `table` describes."""
    try:
        from volatility3.framework import constants, contexts, exceptions
    except ImportError:
        raise InputError("this needs Volatility 3: install coldbench[volatility]") from None
    constants.OFFLINE = True

    from coldbench.analysis.volatility.pages import Pages

    context = contexts.Context()
    with _as_raw(Path(image)) as raw:
        try:
            return Pages(context, _load_kernel(context, raw, table, image)).owners(addresses)
        except exceptions.VolatilityException as error:
            raise BrokenError(
                f"Volatility 3 cannot follow the kernel in {image}: {error!r}"
            ) from None
        finally:
            for layer in context.layers.values():
                layer.destroy()


def _load_kernel(context: Any, raw: Path, table: Path, image: str | Path) -> str:
    """Stack the layers by hand: automagic would index symbols in the user's Volatility cache."""
    from volatility3.framework.automagic.linux import LinuxIntelStacker
    from volatility3.framework.layers import intel, physical, scanners
    from volatility3.framework.symbols.linux import LinuxKernelIntermedSymbols

    # That class uses this module without importing it.
    importlib.import_module("volatility3.framework.symbols.linux.extensions.network")

    def load_symbols(name: str, mask: int) -> Any:
        symbols = LinuxKernelIntermedSymbols(
            context, name, name, table.absolute().as_uri(), validate=False, symbol_mask=mask
        )
        context.symbol_space.append(symbols)
        return symbols

    context.config["memory.location"] = raw.absolute().as_uri()
    memory = physical.FileLayer(context, "memory", "memory")
    context.add_layer(memory)
    linked = load_symbols("linked", mask=0)
    banner = scanners.BytesScanner(linked.get_symbol("linux_banner").constant_data)
    if next(iter(memory.scan(context, banner)), None) is None:
        raise NoKernel(f"{image} holds no kernel that matches the symbol table")

    physical_shift, virtual_shift = LinuxIntelStacker.find_aslr(context, "linked", "memory")
    top = LinuxIntelStacker.virtual_to_physical_address(linked.get_symbol("init_top_pgt").address)
    context.config["virtual.memory_layer"] = "memory"
    context.config["virtual.page_map_offset"] = top + physical_shift
    context.config["virtual.kernel_virtual_offset"] = virtual_shift
    virtual = intel.LinuxIntel32e(context, "virtual", "virtual", metadata={"os": "Linux"})
    context.add_layer(virtual)
    load_symbols("kernel", virtual.address_mask)
    return str(context.module("kernel", "virtual", virtual_shift).name)


@contextmanager
def _as_raw(path: Path) -> Iterator[Path]:
    """Volatility takes a format that it does not know for raw, so our readers go first."""
    with open_image(path) as image:
        next(iter(image), None)
        is_raw = image.format == "raw" and not image.wrappers
    if is_raw:
        yield path
        return
    from coldbench.analysis.images.flatten import flatten  # Brings in NumPy.

    with open_image(path) as image, tempfile.NamedTemporaryFile(prefix="coldbench-") as raw:
        flatten(image, raw)
        yield Path(raw.name)
