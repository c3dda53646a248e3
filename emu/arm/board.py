"""QEMU's mcimx6ul-evk as a command line. firmware/arm/board.h has the guest's side."""

from collections.abc import Mapping

from coldbench.emu.arm.tools import EMULATOR
from coldbench.emu.machine import PAGE_SIZE, MachineConfig
from coldbench.emu.memory import Range
from coldbench.emu.qemu.board import option_value
from coldbench.sizes import MIB

CHIP_RAM = Range(0x0090_0000, 0x0092_0000)
HANDOVER = CHIP_RAM.end - PAGE_SIZE
DRAM_BASE = 0x8000_0000
# QEMU 7.2 tells a plugin that on-chip RAM lies above a number as large as DRAM's size. Close to
# 2 GiB, that would be taken for an address in DRAM.
MAX_DRAM = 1024 * MIB
KEY_SIZE, ENTROPY_SIZE = 16, 32
PORTS = ("qmp", "console")


def command_line(
    config: MachineConfig, sockets: Mapping[str, int], dram_fd: int, handover_fd: int
) -> list[str]:
    """Starts QEMU with its CPU stopped."""
    dram = f"size={config.memory},mem-path=/proc/self/fd/{dram_fd},share=on,dump=off"
    options = [
        ("-machine", "mcimx6ul-evk,memory-backend=dram"),
        ("-object", f"memory-backend-file,id=dram,{dram}"),
        ("-m", f"{config.memory // MIB}M"),
        ("-accel", "tcg,tb-size=64"),
        # An instruction takes 1 ns of the guest's time, which is one tick of its cycle counter.
        ("-icount", "shift=0"),
        ("-display", "none"),
        *(("-chardev", f"socket,id={name},fd={fd}") for name, fd in sockets.items()),
        ("-mon", "qmp,mode=control"),
        ("-serial", "chardev:console"),
        ("-device", f"loader,file={option_value(config.image)},cpu-num=0"),
        ("-device", f"loader,file=/proc/self/fd/{handover_fd},addr={HANDOVER:#x},force-raw=on"),
    ]
    words = [word for option in options for word in option]
    return [EMULATOR, "-S", "-nodefaults", *words, *config.extra_args]
