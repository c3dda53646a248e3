"""coldbench's key scan as Volatility 3 plugins. ../README.md says which licences apply."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from volatility3.framework import interfaces, renderers
from volatility3.framework.configuration import requirements
from volatility3.framework.renderers import format_hints

from coldbench.analysis.findings import Key
from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.scan import DecaySearch, scan
from coldbench.analysis.volatility.pages import Pages

vollog = logging.getLogger(__name__)

_COLUMNS = [
    ("Physical", format_hints.Hex),
    ("Kind", str),
    ("Layout", str),
    ("Bit errors", int),
    ("Certain", bool),
    ("Key", str),
]


def _decay_option() -> Any:
    return requirements.IntRequirement(
        name="decay",
        description="Also rebuild keys that lost this percentage of their charged bits",
        optional=True,
    )


@contextmanager
def _as_file(layer: Any) -> Iterator[Path]:
    """A sparse copy of the layer, so that every format that Volatility reads can be scanned."""
    end = layer.maximum_address + 1
    if isinstance(layer, interfaces.layers.TranslationLayerInterface):
        runs = [(at, at + size) for at, size, *_ in layer.mapping(0, end, ignore_errors=True)]
    else:
        runs = [(0, end)]
    with tempfile.NamedTemporaryFile(prefix="coldbench-") as copy:
        for start, stop in runs:
            for at in range(start, stop, CHUNK_SIZE):
                data = layer.read(at, min(CHUNK_SIZE, stop - at))
                if data != bytes(len(data)):
                    copy.seek(at)
                    copy.write(data)
        copy.truncate(end)
        copy.flush()
        yield Path(copy.name)


def _keys(context: Any, layer_name: str, percent: int | None) -> tuple[Key, ...]:
    layer = context.layers[layer_name]
    if "page_map_offset" in layer.config:
        layer = context.layers[layer.config["memory_layer"]]
    with _as_file(layer) as path:
        result = scan(path, decay=None if percent is None else DecaySearch(percent / 100))
    if result.incomplete:
        vollog.warning("The scan is incomplete: %s", result.incomplete)
    return result.keys


def _cells(key: Key) -> tuple[Any, ...]:
    address = format_hints.Hex(key.address)
    return address, key.kind, key.layout, key.bit_errors, key.certain, key.value.hex()


class KeyScan(interfaces.plugins.PluginInterface):  # type: ignore[misc]
    """Finds AES schedules and RSA keys in physical memory. Needs no symbols."""

    _required_framework_version = (2, 0, 0)
    _version = (1, 0, 0)

    @classmethod
    def get_requirements(cls) -> list[Any]:
        memory = requirements.TranslationLayerRequirement(name="primary", description="Memory")
        return [memory, _decay_option()]

    def run(self) -> Any:
        keys = _keys(self.context, self.config["primary"], self.config.get("decay"))
        return renderers.TreeGrid(_COLUMNS, ((0, _cells(key)) for key in keys))


class KeyOwners(interfaces.plugins.PluginInterface):  # type: ignore[misc]
    """Finds AES schedules and RSA keys in a Linux image, and says who owns each."""

    _required_framework_version = (2, 0, 0)
    _version = (1, 0, 0)

    @classmethod
    def get_requirements(cls) -> list[Any]:
        return [
            requirements.ModuleRequirement(
                name="kernel", description="Linux kernel", architectures=["Intel64"]
            )
        ]

    def run(self) -> Any:
        kernel = self.config["kernel"]
        keys = _keys(self.context, self.context.modules[kernel].layer_name, None)
        owners = Pages(self.context, kernel).owners(key.address for key in keys)
        rows = ((0, (*_cells(key), str(owner))) for key, owner in zip(keys, owners, strict=True))
        return renderers.TreeGrid([*_COLUMNS, ("Owner", str)], rows)
