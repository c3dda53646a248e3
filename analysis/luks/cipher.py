"""dm-crypt's ways to encrypt a sector with AES (Linux's drivers/md/dm-crypt.c)."""

import hashlib
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_NAME = re.compile(r"aes-(xts|cbc|ctr|ecb)(?:-(.+))?|capi:(xts|cbc|ctr|ecb)\(aes\)(?:-(.+))?")
_MODES: dict[str, Callable[[bytes], modes.XTS | modes.CBC | modes.CTR | modes.ECB]] = {
    "xts": modes.XTS,
    "cbc": modes.CBC,
    "ctr": modes.CTR,
    "ecb": lambda _: modes.ECB(),
}
_IVS: dict[str, Callable[[int], bytes]] = {
    "plain64": lambda sector: sector.to_bytes(16, "little"),
    "plain": lambda sector: (sector & 0xFFFFFFFF).to_bytes(16, "little"),
    "plain64be": lambda sector: sector.to_bytes(16, "big"),
    "benbi": lambda sector: (32 * sector + 1 & (1 << 64) - 1).to_bytes(16, "big"),
    "null": lambda _: bytes(16),
}
_ESSIV = "essiv:sha256"


@dataclass(frozen=True)
class SectorCipher:
    """A `mode` of AES, and the rule that makes an `iv` of a sector's number."""

    mode: str
    iv: str

    @classmethod
    def named(cls, name: str) -> "SectorCipher | None":
        """None unless it is one that we can decrypt."""
        if not (match := _NAME.fullmatch(name)):
            return None
        mode = match[1] or match[3]
        iv = "null" if mode == "ecb" else match[2] or match[4]
        return cls(mode, iv) if iv in (*_IVS, _ESSIV) else None

    @property
    def key_sizes(self) -> tuple[int, ...]:
        """OpenSSL has no XTS with AES-192."""
        return (64, 32) if self.mode == "xts" else (32, 24, 16)

    def candidates(self, keys: Sequence[bytes], size: int) -> list[bytes]:
        """The volume keys of this size that these AES keys can make."""
        whole = [key for key in keys if len(key) == size]
        if self.mode != "xts":
            return whole
        halves = [key for key in keys if 2 * len(key) == size]
        pairs = [a + b for a, b in itertools.permutations(halves, 2)]
        # OpenSSL refuses a key whose halves are equal.
        return [key for key in whole + pairs if key[: size // 2] * 2 != key]

    def decryptor(self, key: bytes) -> Callable[[int, bytes], bytes]:
        """A function of a sector's number and its ciphertext."""
        aes, mode, essiv = algorithms.AES(key), _MODES[self.mode], None
        if self.iv == _ESSIV:
            essiv = Cipher(algorithms.AES(hashlib.sha256(key).digest()), modes.ECB()).encryptor()

        def decrypt(sector: int, data: bytes) -> bytes:
            iv = essiv.update(_IVS["plain64"](sector)) if essiv else _IVS[self.iv](sector)
            return Cipher(aes, mode(iv)).decryptor().update(data)

        return decrypt
