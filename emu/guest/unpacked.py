"""Debian's kernel as a bzImage that is already decompressed.

Decompressing is slow under emulation, and QEMU's way of booting a bare ELF kernel breaks S3. The
kernel's bytes and its real-mode setup stay as Debian built them. It runs at its link address.
"""

import struct
from pathlib import Path

from coldbench.emu.cache import Build, cached
from coldbench.emu.guest.kernel import stock_kernel

_STUB = Path(__file__).with_suffix(".S")

# The setup header: Linux, Documentation/arch/x86/boot.rst.
_SECTOR = 512
_SETUP_SECTS = 0x1F1
_SYSSIZE = 0x1F4
_PAYLOAD_OFFSET = 0x248
_LOAD_ADDRESS = 0x100000
_SIZE_TRAILER = 4  # the build appends the decompressed size to the payload


def write_vmlinux(build: Build, image: Path) -> bytearray:
    """Decompress a bzImage of Debian's into the build's `vmlinux`, and return its setup code."""
    packed = image.read_bytes()
    setup = bytearray(packed[: (packed[_SETUP_SECTS] + 1) * _SECTOR])
    offset, length = struct.unpack_from("<II", setup, _PAYLOAD_OFFSET)
    payload = packed[len(setup) + offset :][: length - _SIZE_TRAILER]
    (build.work / "vmlinux.zst").write_bytes(payload)
    build.run("zstd", "-d", "vmlinux.zst", "-o", build.out / "vmlinux")
    return setup


def _unpack(build: Build) -> None:
    from elftools.elf.elffile import ELFFile

    setup = write_vmlinux(build, stock_kernel().kernel.image)
    with (build.out / "vmlinux").open("rb") as source, (build.out / "bzImage").open("wb") as image:
        elf = ELFFile(source)
        build.run(
            *(
                "gcc",
                "-nostdlib",
                "-static",
                f"-DKERNEL_ENTRY={elf['e_entry']}",
                _STUB,
                "-o",
                "stub",
            ),
            f"-Wl,-Ttext={_LOAD_ADDRESS:#x},--oformat=binary,--build-id=none",
        )
        for segment in elf.iter_segments("PT_LOAD"):
            image.seek(len(setup) + segment["p_paddr"] - _LOAD_ADDRESS)
            image.write(segment.data())
        struct.pack_into("<I", setup, _SYSSIZE, (image.tell() - len(setup) + 15) // 16)
        image.seek(0)
        image.write(setup + (build.work / "stub").read_bytes())


def unpacked_kernel() -> Path:
    """A folder with the quick `bzImage`, and the `vmlinux` ELF file that it was made from."""
    return cached("kernel", [Path(__file__), _STUB, stock_kernel().version], _unpack)
