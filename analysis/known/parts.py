"""What gives a secret away, by its kind; and a search that counts any of it as the secret."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from coldbench.analysis.findings import Key, Match, SecretFinding
from coldbench.analysis.keys import der
from coldbench.analysis.known import derived
from coldbench.analysis.known.evidence import MAX_COPIES
from coldbench.analysis.known.search import KnownSearch
from coldbench.analysis.known.secret import Secret
from coldbench.errors import InputError

MAX_DERIVED_SIZE = 32 << 20
"""Enough for 5,000 AES keys of any size."""

RSA_NUMBERS = {"p": 3, "q": 4, "d": 2, "dp": 5, "dq": 6, "qinv": 7}
"""Each one's place in `der.RsaKey.numbers`. With any of them, the modulus can be factored."""


def own_parts(secret: Secret) -> list[Secret]:
    """The secret parts of the value. Each is named for what it is; a whole value has no name."""
    if secret.kind != "rsa":
        return [replace(secret, name="", equivalents=())]
    key = der.parse(secret.value)
    assert key
    numbers = {name: key.numbers[place] for name, place in RSA_NUMBERS.items()}
    return [Secret(n.to_bytes((n.bit_length() + 7) // 8), name) for name, n in numbers.items()]


def further_parts(secret: Secret) -> Iterator[Secret]:
    """What is computed from the value, and its equivalents."""
    if secret.kind == "ed25519":
        yield derived.signing_key(secret)
    elif secret.kind in ("bytes", "password"):
        (value,) = own_parts(secret)
        yield from derived.round_keys(value)
        yield from derived.hmac_keys(value)
    for other in secret.equivalents:
        yield from (replace(part, name=part.name or other.name) for part in own_parts(other))
        yield from further_parts(other)


class PartsSearch(KnownSearch):
    """Searches for every part of each secret, and gives one finding for each secret."""

    def __init__(self, secrets: Sequence[Secret], filters: int) -> None:
        self._given = []
        size = 0
        for secret in secrets:
            further = list(further_parts(secret))
            self._given.append((secret, own_parts(secret), further))
            if (size := size + sum(len(part.value) for part in further)) > MAX_DERIVED_SIZE:
                raise InputError(
                    f"one search takes only {len(self._given) - 1} secrets like these, because "
                    "each brings round keys and hash states with it"
                )
        parts = (part for _, own, further in self._given for part in chain(own, further))
        self._places = {part: place for place, part in enumerate(dict.fromkeys(parts))}
        super().__init__(list(self._places), filters)

    def finish(self, keys: Sequence[Key], image_size: int) -> tuple[SecretFinding, ...]:
        found = super().finish([key for key in keys if key.kind.startswith("aes")], image_size)
        return tuple(
            _merged(secret, *([found[self._places[part]] for part in parts] for parts in groups))
            for secret, *groups in self._given
        )


def _merged(
    secret: Secret, own: list[SecretFinding], further: list[SecretFinding]
) -> SecretFinding:
    """Further parts count only where they leak, so their matches by chance are not reported."""
    counted = [*own, *(each for each in further if each.leaked)]
    if not any(each.leaked for each in own):
        own = counted
    best = max(own, key=lambda each: (each.leaked, each.bits))
    # One copy can match several parts: an HMAC pad is also the key under a mask.
    copies: dict[int, Match] = {}
    for each in sorted(counted, key=lambda each: each is not best):
        for copy in each.copies:
            if copy.address not in copies or copy.bits > copies[copy.address].bits:
                copies[copy.address] = replace(copy, form=_form(each.name, copy.form))
    return replace(
        best,
        name=secret.name,
        hex=secret.value.hex(),
        form=best.form and _form(best.name, best.form),
        copies=tuple(copies.values())[:MAX_COPIES],
    )


def _form(part: str, form: str) -> str:
    """Such as `dp, reversed`."""
    if not part:
        return form
    return part if form == "bytes" else f"{part}, {form}"
