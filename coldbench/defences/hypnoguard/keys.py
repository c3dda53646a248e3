"""Learning a sleep's keys from outside, with the private key that the harness enrolled."""

from collections.abc import Iterator

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from coldbench import ciphers
from coldbench.defences.cipher_state import aegis_states, ghash_keys
from coldbench.defences.hypnoguard.header import Reader, Sealed
from coldbench.emu.machine import PAGE_SIZE
from coldbench.errors import BrokenError
from coldbench.secrets import Secret

OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
SESSION_KEY_SIZE = 32
_SEALING_KEY_SIZE = 32
_REST_OF_PAGE = bytes(PAGE_SIZE - _SEALING_KEY_SIZE)


def _cipher_state(sealed: Sealed, read: Reader, key: bytes) -> tuple[Secret, ...]:
    cipher = ciphers.NAMES[sealed.header.cipher]
    if cipher.startswith("aegis"):
        chunks = ((c.address, read(c.address, c.size), bytes(c.tag)) for c in sealed.chunks)
        return aegis_states(key, chunks)
    return ghash_keys(key) if cipher.endswith("gcm") else ()


class Keys:
    """The keys of one boot. Each is confirmed against the sleeping machine's RAM."""

    def __init__(self, private: rsa.RSAPrivateKey) -> None:
        self.private = private
        self.sessions: list[bytes] = []
        self.cipher_state: tuple[Secret, ...] = ()
        """That of the last sleep."""
        self.sealing = b""
        self._sealing_page = 0

    def learn(self, sealed: Sealed, read: Reader) -> None:
        """Unwrap the session key, and find the page in which the module keeps the sealing key.

        That page is known: a key under which the header's MAC is right, and then zeros. So
        finding it confirms both keys, whether or not the cipher has tags.
        """
        try:
            session = self.private.decrypt(bytes(sealed.header.wrapped_key), OAEP)
        except ValueError as error:
            raise BrokenError("the header's key was not wrapped for the enrolled key") from error
        for address, candidate in self._lone_keys(sealed, read, session):
            if sealed.header.is_signed_by(candidate):
                self.sealing, self._sealing_page = candidate, address
                used = ciphers.select(ciphers.NAMES[sealed.header.cipher]).key_size
                self.sessions.append(session[:used])
                self.cipher_state = _cipher_state(sealed, read, session[:used])
                return
        raise BrokenError("the header's session key does not decrypt the sealing key's page")

    def _lone_keys(self, sealed: Sealed, read: Reader, key: bytes) -> Iterator[tuple[int, bytes]]:
        cipher = ciphers.NAMES[sealed.header.cipher]
        # The page stays where it was, and Linux hands out memory from the top.
        order = sorted(
            sealed.chunks,
            key=lambda c: (not 0 <= self._sealing_page - c.address < c.size, -c.address),
        )
        for chunk in order:
            data = read(chunk.address, chunk.size)
            plain = ciphers.unseal_chunk(cipher, key, chunk.address, data, bytes(chunk.tag))
            if plain is None:
                raise BrokenError(f"the chunk at {chunk.address:#x} does not match its tag")
            for page in range(0, len(plain), PAGE_SIZE):
                rest = page + _SEALING_KEY_SIZE
                if plain.startswith(_REST_OF_PAGE, rest) and any(plain[page:rest]):
                    yield chunk.address + page, plain[page:rest]
