"""Tell a file's format by its first bytes. A new format is a module here and a line below."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from coldbench.analysis.images.formats import (
    avml,
    compressed,
    elf,
    flattened,
    kdump,
    libvirt,
    lime,
    migration,
    minidump,
    refused,
)
from coldbench.analysis.images.stream import EVERYTHING, Piece, Stream
from coldbench.errors import InputError

HEAD_SIZE = 4096
MAX_WRAPPERS = 4


class Format(NamedTuple):
    name: str
    matches: Callable[[bytes], object]
    read: Callable[[Stream], Iterator[Piece]]


class Wrapper(NamedTuple):
    """Something around another format."""

    name: str
    matches: Callable[[bytes], object]
    open: Callable[[Stream], Stream]


RAW = Format("raw", bool, lambda stream: stream.rest(0, EVERYTHING))
FORMATS = (
    Format("elf", elf.MAGIC.match, elf.read),
    Format("lime", lime.MAGIC.match, lime.read),
    Format("avml", avml.MAGIC.match, avml.read),
    Format("qemu-migration", migration.MAGIC.match, migration.read),
    Format("kdump", kdump.MAGIC.match, kdump.read),
    Format("minidump", minidump.MAGIC.match, minidump.read),
)
WRAPPERS = (
    *(Wrapper(codec.name, codec.matches, codec.open) for codec in compressed.CODECS),
    Wrapper("flattened", flattened.MAGIC.match, flattened.open_stream),
    Wrapper("libvirt", libvirt.MAGIC.match, libvirt.open_stream),
)


def unwrap(stream: Stream, names: list[str]) -> Stream:
    """Take off every wrapper, and add its name to `names`."""
    while True:
        head = stream.peek(HEAD_SIZE)
        wrapper = next((wrapper for wrapper in WRAPPERS if wrapper.matches(head)), None)
        if not wrapper:
            return stream
        names.append(wrapper.name)
        if len(names) > MAX_WRAPPERS:
            raise InputError(f"it is wrapped more than {MAX_WRAPPERS} times: {', '.join(names)}")
        stream = wrapper.open(stream)


def identify(stream: Stream) -> Format:
    """The stream's format. One that we know of but cannot decode is refused."""
    head = stream.peek(HEAD_SIZE)
    refused.check(head)
    return next((known for known in FORMATS if known.matches(head)), RAW)
