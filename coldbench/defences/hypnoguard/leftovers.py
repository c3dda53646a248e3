"""What must read as zeros while the payload waits for a password."""

from coldbench.defences.hypnoguard.build import Payload
from coldbench.emu.memory import Range, Region, merged, without
from coldbench.errors import BrokenError

# Any other variable must be zero, so a new one counts as a leftover until it is named here.
_IN_USE = ("usb_buffers", "usb_window", "usb", "prefix", "bytes_to_skip", "cipher", "acpi_digest")
_POLLING_STACK = 768
"""How far below the stack pointer the calls that poll the keyboards may have written."""


def at_prompt(payload: Payload, stack_pointer: int) -> list[Region]:
    """All of scratch, but for the keyboards' state and the frames of the calls that wait."""
    stack, scratch = payload.symbols["wake_stack"], _range(payload.scratch)
    if not 0 < stack_pointer - stack.address <= stack.size:
        raise BrokenError(f"the payload does not wait on its stack, but at {stack_pointer:#x}")
    frames = Range(stack_pointer - _POLLING_STACK, stack.address + stack.size)
    in_use = merged(sorted([frames, *(_range(payload.symbols[name]) for name in _IN_USE)]))
    return [Region("unused scratch", rest.start, rest.size) for rest in without([scratch], in_use)]


def _range(region: Region) -> Range:
    return Range(region.address, region.address + region.size)
