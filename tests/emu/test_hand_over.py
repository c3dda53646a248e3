"""Hypnoguard's loader, launched by a puppet that has first opened all memory to two cards.

One card is on the root bus, under the first IOMMU. The other is in a slot, under a second.
"""

import socket
import struct
import tempfile
from contextlib import ExitStack

import pytest

from coldbench.defences.hypnoguard import build
from coldbench.emu.qemu.board import SPARE_PORT
from coldbench.emu.qemu.debugger import debugging
from coldbench.emu.qemu.dma import DmaProbe
from coldbench.sizes import MIB

pytestmark = pytest.mark.guest

# AMD I/O Virtualization Technology Specification, 3.4.
IOMMUS = (0xFED80000, 0xFED84000)
DEVICE_TABLE, CONTROL, EXCLUSION_BASE, EXCLUSION_LIMIT = 0, 0x18, 0x20, 0x28
OPEN_TABLE, OPEN_TO_ALL = 4 * MIB, 3  # Its entries are zero, so they let everything pass.
PCI_COMMAND, BUS_MASTER, PCI_BUSES = 4, 4, 0x18
PORT_SLOT = 3
SLOT_BUS = 7  # Inside the puppet's device table, and beyond the payload's.

# Nothing is enrolled, so a launch that gets past the shield ends with a complaint about the TPM.
REFUSED, SHIELDED = "The IOMMU does not", "The TPM"


class Launch:
    def __init__(self, machine, slot_card, mutant):
        self.machine, self.payload = machine, build.payload(mutant)
        self.cards = {"root bus": machine.dma_write, "slot": slot_card.write}
        self.block = self.address("hg_enrolled")
        self.rest = self.address("hg_header")
        self.commands = self.address("commands")
        machine.write(self.address("hg_image"), self.payload.image.read_bytes())
        self.configure_port(PCI_BUSES, SLOT_BUS << 16 | SLOT_BUS << 8)
        self.open_bridge()
        for iommu in IOMMUS:
            machine.ask("w", iommu + DEVICE_TABLE, OPEN_TABLE | 15)
            machine.ask("w", iommu + CONTROL, 1)
        assert self.reaching(self.block) == set(self.cards)  # Each IOMMU now has that cached.
        for iommu in IOMMUS:
            machine.ask("w", iommu + EXCLUSION_LIMIT, 32 * MIB)
            machine.ask("w", iommu + EXCLUSION_BASE, OPEN_TO_ALL)

    def address(self, symbol):
        return self.payload.symbols[symbol].address

    def configure_port(self, register, value):
        self.machine.hmp(f"o /w 0xcf8 {1 << 31 | PORT_SLOT << 11 | register:#x}")
        self.machine.hmp(f"o /w 0xcfc {value:#x}")

    def open_bridge(self):
        self.configure_port(PCI_COMMAND, BUS_MASTER)

    def start(self):
        self.machine.tell("k", self.address("hg_image"))

    def reaching(self, address):
        """The cards that can write there now. They write what is there already."""
        byte = self.machine.read(address, 1)
        return {name for name, write in self.cards.items() if not write(address, byte).blocked}

    def outcome(self):
        ended = rf"({REFUSED}|{SHIELDED})[\s\S]*Hypnoguard has stopped"
        return self.machine.expect(ended, stage="the launch")[1]

    def instructions(self, debugger, first):
        """Stop before each instruction, from the symbol `first` to the check of the body.

        A search for the next PCI function only reads, and takes 100,000: it counts as one.
        """
        self.start()
        debugger.run_to(self.address("iommu_shield" if first == "pci_next" else first))
        if first == "pci_next":
            debugger.run_to(self.address(first))
        while (rip := debugger.rip) != self.address("tpm_hash"):
            yield rip
            if rip == self.address("pci_next"):
                debugger.run_to(struct.unpack("<Q", debugger.read(debugger.rsp, 8))[0])
            else:
                debugger.step()


@pytest.fixture
def launch(boot):
    with ExitStack() as opened:

        def prepare(mutant=None, invalidate_all="on"):
            path = f"{opened.enter_context(tempfile.TemporaryDirectory())}/card"
            iommu = f"intremap=off,base={IOMMUS[1]:#x},invalidate-all={invalidate_all}"
            machine = boot(
                dma_device=True,
                extra_args=(
                    *("-set", f"device.{SPARE_PORT}.addr={PORT_SLOT}"),
                    *("-device", f"amd-iommu,serves={SPARE_PORT},{iommu}"),
                    *("-chardev", f"socket,id=card,path={path},server=on,wait=off"),
                    *("-device", f"dma-probe,chardev=card,bus={SPARE_PORT}"),
                ),
            )
            card = opened.enter_context(socket.socket(socket.AF_UNIX))
            card.connect(path)
            return Launch(machine, DmaProbe(card), mutant)

        yield prepare


def first_breach(launch, first="pci_next"):
    """Try both cards at each instruction. By default, start once the device table is filled."""
    with debugging(launch.machine) as debugger:
        for _ in launch.instructions(debugger, first):
            if launch.reaching(launch.block):
                return "the block"
            if first == "pci_next" and "slot" in launch.reaching(launch.commands):
                return "the commands"
        launch.open_bridge()  # As the payload does for a USB controller.
        return "the rest" if launch.reaching(launch.rest) else None


@pytest.mark.parametrize(
    ("mutant", "breach"),
    [
        (None, None),
        ("early-lift", "the block"),
        ("open-bridges", "the commands"),
    ],
)
def test_no_card_gets_in_at_any_instruction_of_the_hand_over(launch, mutant, breach):
    assert first_breach(launch(mutant)) == breach


@pytest.mark.long
def test_no_card_gets_in_from_the_closing_of_the_bridges_on(launch):
    assert first_breach(launch(), "pci_stop_masters") is None


@pytest.mark.parametrize(
    ("mutant", "invalidate_all", "outcome", "cards"),
    [
        (None, "on", SHIELDED, set()),
        (None, "off", SHIELDED, set()),
        ("guarded-commands", "on", REFUSED, set()),
        ("needs-invalidate-all", "off", REFUSED, set()),
        ("one-iommu", "on", SHIELDED, {"slot"}),
    ],
)
def test_every_iommu_shields_with_the_commands_that_it_has(
    launch, mutant, invalidate_all, outcome, cards
):
    launched = launch(mutant, invalidate_all)
    launched.start()
    assert launched.outcome() == outcome
    launched.open_bridge()
    assert launched.reaching(launched.block) == cards


@pytest.mark.parametrize(
    ("mutant", "outcome", "cards"),
    [(None, REFUSED, set()), ("unchecked-commands", SHIELDED, {"root bus"})],
)
def test_a_changed_command_leaves_the_guard_up(launch, mutant, outcome, cards):
    launched = launch(mutant)
    with debugging(launched.machine) as debugger:
        for _ in launched.instructions(debugger, "pci_next"):
            if any(launched.machine.read(launched.commands, 8)):
                wait = struct.pack("<Q", 1 << 60)  # In place of INVALIDATE_ALL.
                assert not launched.cards["root bus"](launched.commands, wait).blocked
                break
    assert launched.outcome() == outcome
    assert launched.reaching(launched.block) == cards
