"""Guessing passwords: at the prompt, across a power cut, and from the attacker's own OS."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from coldbench.attacks.base import Ability, Attack, Target
from coldbench.attacks.snapshot import restore, snapshot
from coldbench.emu.guest import GuestSpec
from coldbench.emu.guest.shell import Shell
from coldbench.emu.memory import MemoryImage
from coldbench.errors import BrokenError

THRESHOLD = "threshold"
"""In `Exposure.facts`: how many wrong passwords the defence takes."""

LIMITED = "guessing at the prompt ends in deletion"
NO_FREE_GUESS = "a power cut gives no free guess"
NO_ORACLE = "another OS can neither read the key nor test a password"

# TPM 2.0 part 2, 6.5.2.
_START_AUTH_SESSION, _HMAC = 0x176, 0x155

# Tries every index and key with all the authority that an attacker has: an empty password, the
# owner's, and a policy on the launch's PCR. The indices then are defined anew, and tried again.
_RAID = r"""
export TPM2TOOLS_TCTI=device:/dev/tpmrm0
cd /tmp
printf guess > guess
indices=$(tpm2 getcap handles-nv-index | grep -o '0x1[0-3].....')
keys=$(tpm2 getcap handles-persistent | grep -o '0x.*')
[ -n "$indices" ] && [ -n "$keys" ] || exit 1
field() { grep -A2 " $1:" public | grep -m1 -o "$2"; }
for index in $indices; do
    tpm2 nvreadpublic $index > public || exit 1
    grep -q 'authorization policy' public || continue
    for authority in "-C $index" "-C o" "-C $index -P pcr:sha256:17"; do
        tpm2 nvread $authority -o stolen $index && echo "GOT the index $index"
    done
    grep 'authorization policy' public | grep -o '[0-9A-F]*$' | xxd -r -p > policy
    written=$(field attributes '0x[0-9A-F]*')
    size=$(field size '[0-9][0-9]*')
    tpm2 nvundefine -C o $index || exit 1
    tpm2 nvdefine -C o -s $size -L policy -a $(printf 0x%x $((written & ~0x20000000))) $index ||
        exit 1
    head -c $size /dev/zero | tpm2 nvwrite -P pcr:sha256:17 -i - $index && echo "GOT a new index"
done
for key in $keys; do
    for authority in "" "-p pcr:sha256:17"; do
        tpm2 hmac -c $key $authority -o result guess && echo "GOT an HMAC from $key"
    done
done
true
"""


@contextmanager
def own_os(target: Target, sleeping: MemoryImage) -> Iterator[Shell]:
    """Boot the attacker's OS on the same TPM. Then put it to sleep, and swap the victim back in."""
    machine = target.machine
    machine.power_off()
    machine.power_on()
    shell = Shell(machine, "us")
    shell.wait_until_ready()
    yield shell
    shell.sleep()
    restore(machine, sleeping)


def type_and_cut(target: Target, line: str, when: Literal["before", "after"], command: int) -> None:
    """Type at the prompt, and cut the power at a TPM command of that attempt, counted from 0."""
    target.wake()
    target.machine.tpm_tap.cut_power(when, command)
    target.machine.type(line + "\n")
    target.machine.wait_for_power_off(stage="cutting the power")


def _guess_wrongly(target: Target, times: int) -> bool:
    """Return whether any guess got in."""
    return any(target.guess(f"guess{number}") for number in range(times))


def _commands_before_the_check(target: Target) -> int:
    """From the bus of the owner's last unlock: an attempt starts a session, and has one HMAC."""
    codes = [exchange.code for exchange in reversed(target.machine.tpm_tap.exchanges)]
    if _HMAC not in codes:
        raise BrokenError("the bus has not yet shown how a password is checked")
    return codes[codes.index(_HMAC) :].index(_START_AUTH_SESSION)


class Guess(Attack):
    summary = "Try passwords at the prompt, across power cuts, and from an OS with tpm2-tools."
    can = Ability.TYPE
    checks = (LIMITED, NO_FREE_GUESS, NO_ORACLE)
    needs = "the defence does not limit guessing"
    states = ("asleep",)

    def guest_spec(self) -> GuestSpec:
        """The attacker boots the guest's own public kernel and root, so the tools go there."""
        return GuestSpec(packages=("tpm2-tools",))

    def check(self, name: str, target: Target) -> bool:
        """Each check ends with the right password, as the attacker's luckiest next guess."""
        threshold = int(target.exposure().facts[THRESHOLD])
        if name == LIMITED:
            return not _guess_wrongly(target, threshold) and not target.resumes()

        with snapshot(target) as sleeping:
            if name == NO_FREE_GUESS:
                _guess_wrongly(target, threshold - 1)
                type_and_cut(target, "cut", "after", _commands_before_the_check(target))
            with own_os(target, sleeping) as shell:
                loot = shell.run(_RAID, stage="raiding the TPM").output if name == NO_ORACLE else ""
        return "GOT " not in loot and not target.resumes()
