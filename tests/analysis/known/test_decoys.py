"""Secrets that a guest never saw are not found in its memory."""

import base64
import random
import re
import string
import uuid
from collections import Counter

import pytest

from coldbench.analysis.known.secret import Secret
from coldbench.analysis.scan import scan

pytestmark = pytest.mark.guest

COUNT = 1000


def drawn(alphabet, least, most):
    return lambda rng, _: "".join(rng.choices(alphabet, k=rng.randint(least, most)))


def human(rng, words):
    """A word or two, dressed up to pass a password policy."""
    chosen = rng.sample(words, rng.randint(1, 2))
    stem = rng.choice(["", "", "_", " ", "-"]).join(
        rng.choice([str.capitalize, str.capitalize, str.lower, str.upper])(word) for word in chosen
    )
    ending = rng.choice(["#47!", "2031!", "1987?", "!!77", "@123", f"{rng.randrange(100, 999)}$"])
    return stem + ending


TEXTS = {
    "human": human,
    "passphrase": lambda rng, words: rng.choice(" -_").join(rng.sample(words, rng.randint(4, 6))),
    "generated": drawn(string.ascii_letters + string.digits + string.punctuation, 8, 24),
    "lower case": drawn(string.ascii_lowercase, 10, 24),
    "digits": drawn(string.digits, 12, 30),
    "hex": drawn("0123456789abcdef", 16, 40),
    "uuid": lambda rng, _: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "token": lambda rng, _: "access_token_" + base64.urlsafe_b64encode(rng.randbytes(18)).decode(),
}
KINDS = {
    **{
        name: lambda rng, words, draw=draw: Secret(draw(rng, words).encode(), kind="password")
        for name, draw in TEXTS.items()
    },
    "short": lambda rng, _: Secret(rng.randbytes(rng.randint(8, 15))),
    "key": lambda rng, _: Secret(rng.randbytes(rng.choice([16, 32, 64]))),
    "prime": lambda rng, _: Secret(rng.randbytes(128)),
    "ec": lambda rng, _: Secret(rng.randbytes(32), kind="ec"),
    "ed25519": lambda rng, _: Secret(rng.randbytes(32), kind="ed25519"),
}
QUICK = "human", "passphrase", "key"


@pytest.fixture(scope="module")
def words(hypnoguard_run):
    """The image's own commonest words, which are the likeliest to give a false alarm."""
    counts = Counter()
    with hypnoguard_run.control_image.open("rb") as image:
        while counts.total() < 100_000 and (block := image.read(1 << 20)):
            if block.count(b" the "):
                counts.update(re.findall(rb"(?<= )[a-z]{4,14}(?= )", block))
    assert len(counts) > 2000
    return [word.decode() for word, _ in counts.most_common(2000)]


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.long) for kind in KINDS]
)
def test_a_thousand_decoys_give_no_false_alarm(hypnoguard_run, words, kind):
    rng = random.Random(kind)
    control = Secret(bytes.fromhex(hypnoguard_run.record.secret("password").hex))
    decoys = [KINDS[kind](rng, words) for _ in range(COUNT)]
    real, *found = scan(hypnoguard_run.control_image, [control, *decoys]).secrets
    assert real.leaked
    assert [(bytes.fromhex(each.hex), each.form, each.bits) for each in found if each.leaked] == []
