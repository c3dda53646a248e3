"""Bus snooping: a probe records all that crosses the TPM's bus, or all that is stored to DRAM."""

from dataclasses import replace

from coldbench.attacks.base import Ability, Attack, Capture, Target
from coldbench.emu.machine import PAGE_SIZE, MachineConfig
from coldbench.emu.memory import MemoryImage
from coldbench.errors import BrokenError


def _snoop_tpm(target: Target) -> Capture:
    tap = target.machine.tpm_tap
    before = len(tap.exchanges)
    if not target.unlock():
        raise BrokenError("the owner could not unlock, so the bus never carried an unlock")
    if len(tap.exchanges) == before:
        raise BrokenError("nothing crossed the TPM's bus while the owner unlocked")
    note = f"The transcript holds {len(tap.exchanges)} TPM commands and their replies."
    image = MemoryImage.save("tpm-bus", tap.transcript(), target.directory)
    return Capture((image,), notes=(note,))


def _snoop_dram(target: Target) -> Capture:
    before = len(target.machine.dram_stores().values)
    if not (target.intact() and target.unlock()):
        raise BrokenError("the owner could not use the machine, so the bus carried no work")
    stores = target.machine.dram_stores()
    if len(stores.values) == before:
        raise BrokenError("nothing was stored to DRAM while the owner worked")
    # The probe sees addresses too, so it can join a copy that other stores came in between.
    bursts = sorted(stores, key=lambda burst: burst[0] // PAGE_SIZE)
    by_page = b"".join(values for _, values in bursts)
    images = (
        MemoryImage.save("dram-bus", stores.values, target.directory),
        MemoryImage.save("dram-bus-by-page", by_page, target.directory),
    )
    note = f"The transcript holds all {len(stores.values):,} bytes that were stored to DRAM."
    return Capture(images, notes=(note,))


class BusSnoop(Attack):
    summary = "Record the TPM's bus, or on the ARM machine every store to DRAM, from boot on."
    can = Ability.HEAR_BUS
    needs = "the defence sends no secret to a TPM, and does not keep its DRAM bus encrypted"

    def equip(self, config: MachineConfig) -> MachineConfig:
        return replace(config, dram_probe=True)

    def capture(self, target: Target) -> Capture:
        return _snoop_dram(target) if target.machine.has_dram_bus else _snoop_tpm(target)

    def emulated(self) -> tuple[str, ...]:
        return ("Bus snooping: the emulator hands over whole commands or stores, not signals.",)
