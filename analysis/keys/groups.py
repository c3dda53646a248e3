"""Which of the keys in an image belong together, and which are nobody's secret."""

from collections.abc import Iterator, Sequence

from coldbench.analysis.findings import Key, KeyGroup, XtsPair
from coldbench.analysis.keys import der
from coldbench.analysis.known.surprise import is_predictable

# The example keys of FIPS 197, appendix A, which self-tests load.
_PUBLISHED = (
    "2b7e151628aed2a6abf7158809cf4f3c",
    "8e73b0f7da0e6452c810f32b809079e562f8ead2522c6b7b",
    "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4",
)


def is_test_pattern(key: Key) -> bool:
    """Whether it counts or repeats, as 00 01 02 ... 1f does, or is the AES standard's example."""
    return key.kind != "rsa" and (key.hex in _PUBLISHED or is_predictable(key.value))


def groups(
    keys: Sequence[Key], pairs: Sequence[XtsPair], moduli: Sequence[int]
) -> Iterator[KeyGroup]:
    """The places of each XTS pair's two keys, and of any other key that is in more than one."""
    places: dict[object, list[int]] = {}
    for key in keys:
        places.setdefault(_identity(key, moduli), []).append(key.address)
    paired: set[str] = set()
    for pair in pairs:
        both = pair.candidates[0].hex()
        halves = both[: len(both) // 2], both[len(both) // 2 :]
        paired.update(halves)
        yield KeyGroup("xts", tuple(sorted(at for half in halves for at in places[half])))
    for identity, addresses in places.items():
        if len(addresses) > 1 and identity not in paired:
            yield KeyGroup("same key", tuple(addresses))


def _identity(key: Key, moduli: Sequence[int]) -> object:
    """An RSA key is its modulus, whether it was found whole or by one of its primes."""
    if key.kind != "rsa":
        return key.hex
    if parsed := der.parse(key.value):
        return parsed.numbers[0]
    prime = int.from_bytes(key.value)
    return next((modulus for modulus in moduli if modulus % prime == 0), key.hex)
