"""What an attacker who knows no secret still gets from RAM after it has decayed."""

from collections.abc import Sequence
from pathlib import Path

from coldbench.analysis import luks
from coldbench.analysis.findings import Key, every_aes_key
from coldbench.analysis.known.secret import Secret
from coldbench.analysis.recovery import dram
from coldbench.analysis.recovery.descramble import descramble
from coldbench.analysis.recovery.search import search
from coldbench.attacks.base import PowerLoss
from coldbench.emu.memory import MemoryImage
from coldbench.errors import BrokenError
from coldbench.records.boot import DecayRecord
from coldbench.systems.victim import Victim

FILE = "decayed.raw"


def study_decay(
    ram: MemoryImage,
    loss: PowerLoss,
    victim: Victim,
    secrets: Sequence[Secret],
    kept_in: Path | None,
) -> DecayRecord:
    """Decay a copy of the image, search it blind, and only then compare with the secrets."""
    image = ram.path.with_name(FILE)
    decay = dram.Decay(loss.fraction, loss.reverse, loss.ground, loss.stripe)
    dram.cut_power(ram.path, image, decay, scrambled=loss.scrambled, seed=victim.seed)
    found, incomplete = _rebuild_keys(image, loss)
    keys = every_aes_key(found)
    return DecayRecord(
        fraction=loss.fraction,
        scrambled=loss.scrambled,
        file=str(image.relative_to(kept_in)) if kept_in else None,
        keys=list(found),
        recovered=sorted({secret.name for secret in secrets if _made_of(secret.value, keys)}),
        volume_opened=luks.unlock(victim.volume, keys) is not None if victim.volume else None,
        incomplete=incomplete,
    )


def _rebuild_keys(image: Path, loss: PowerLoss) -> tuple[Sequence[Key], str | None]:
    """The keys, and why the search stopped early if it did."""
    fraction, reverse = loss.fraction, loss.reverse
    if fraction + reverse >= 1:
        return (), None  # What is read no longer depends on what was stored.
    if loss.scrambled:
        scrambled, image = image, image.with_name("descrambled.raw")
        try:
            descramble(scrambled, image, raw=True)
        except BrokenError as error:
            return (), str(error)
        # Under the keystream, a lost bit is as likely to have been a zero as a one.
        fraction = reverse = (fraction + reverse) / 2
    found = search(image, fraction, reverse=reverse, raw=True)
    return found.keys, found.incomplete


def _made_of(secret: bytes, keys: Sequence[bytes]) -> bool:
    """Whether the secret is one of the keys, or two of them, as an XTS key is."""
    half = len(secret) // 2
    return secret in keys or (secret[:half] in keys and secret[half:] in keys)
