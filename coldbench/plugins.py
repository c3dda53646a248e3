"""All that a package needs to add a defence or an attack. See docs/guide/plug-ins.md."""

from coldbench.analysis.known.secret import Secret
from coldbench.attacks.base import Ability, Attack, Capture, Exposure, State, Target
from coldbench.config.settings import Settings, Size
from coldbench.defences.base import WIPED, CheckClaim, Claim, Claims, Defence, standard_claims
from coldbench.defences.files.driver import load_defence
from coldbench.defences.linux import VOLUME_KEY, LinuxDefence, LinuxVictim
from coldbench.emu.guest import MOUNT_POINT, GuestFile, GuestSpec, Module, build_module
from coldbench.emu.machine import MachineConfig
from coldbench.emu.memory import MemoryImage, Range, Region
from coldbench.errors import BrokenError, InputError
from coldbench.scenario import Scenario
from coldbench.secrets import BITS_PER_CHARACTER, STANDARD, typed_password
from coldbench.systems.steps import (
    Command,
    Do,
    Look,
    Script,
    Sleep,
    SleepToIdle,
    Step,
    Unlock,
    Wake,
)
from coldbench.systems.victim import Victim

__all__ = [
    "BITS_PER_CHARACTER",
    "MOUNT_POINT",
    "STANDARD",
    "VOLUME_KEY",
    "WIPED",
    "Ability",
    "Attack",
    "BrokenError",
    "Capture",
    "CheckClaim",
    "Claim",
    "Claims",
    "Command",
    "Defence",
    "Do",
    "Exposure",
    "GuestFile",
    "GuestSpec",
    "InputError",
    "LinuxDefence",
    "LinuxVictim",
    "Look",
    "MachineConfig",
    "MemoryImage",
    "Module",
    "Range",
    "Region",
    "Scenario",
    "Script",
    "Secret",
    "Settings",
    "Size",
    "Sleep",
    "SleepToIdle",
    "State",
    "Step",
    "Target",
    "Unlock",
    "Victim",
    "Wake",
    "build_module",
    "load_defence",
    "standard_claims",
    "typed_password",
]
