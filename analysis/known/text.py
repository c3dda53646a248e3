"""How many bits of evidence each character of a text carries.

Memory is full of words, so a word is worth little however long it is. Other characters are taken to
be drawn at random from the classes that the text uses. No dictionary is needed: a run of letters is
a word if it is spelt like one.
"""

import math
import re
from collections.abc import Iterator

LETTER_BITS = 3.5
WORD_BITS = 18.0
"""The most that one word is worth, so that three in a row prove nothing and four prove a leak."""

LONGEST_WORD = 14
RUN_ON_BITS = 2.6
"""For each letter of a longer run, which is several words with no space between them."""

SEPARATOR_BITS = 2.0
YEAR_BITS = 7.0
SIGN_BITS = 8.0
"""For a character of a script with thousands, such as Chinese."""

_DIGIT_BITS, _LATIN_BITS, _HEX_BITS = math.log2(10), math.log2(26), 4.0
_CLASSES = tuple(
    (re.compile(members), size)
    for members, size in (("[a-z]", 26), ("[A-Z]", 26), ("[0-9]", 10), ("[^a-zA-Z0-9]", 32))
)
_HEX = re.compile(r"[0-9a-f:-]+|[0-9A-F:-]+")
_FIRST_SIGN = "\u2e80"
_SMALL = "a-z\xdf-\xf6\xf8-\u1fff"
_LETTERS = re.compile(
    rf"[A-Z\xc0-\xde][{_SMALL}]{{3,}}|[{_SMALL}]{{4,}}|[A-Z]{{4,}}(?![a-z])"
    r"|(?<![^\W_])[^\W\d_]{1,3}(?=[ _-])|(?<=[ _-])[^\W\d_]{1,3}(?![^\W_])"
)
_DIGITS = re.compile(r"[0-9]{3,}")
_YEAR = re.compile(r"(19|20)\d\d")
_SEPARATORS = re.compile(r"[\W_]+")
_KEYBOARD = "qwertyuiopasdfghjklzxcvbnm qwertzuiop azertyuiopqsdfghjklm"
_UNSPEAKABLE = re.compile(r"[^aeiouy]{6}|\A[^aeiouy]+\Z")
_LIKELIHOOD = {
    letter: bits
    for letters, bits in (("etaoinsrhl", 0.9), ("dcumfpgwyb", -0.6), ("vk", -2), ("xjqz", -4.5))
    for letter in letters
}
"""Roughly, log2 of how much more often a letter comes in English than among random letters."""


def as_typed(value: bytes) -> str | None:
    """The text that `value` is in UTF-8, if it is one that somebody could type."""
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return None
    # A few random bytes are sometimes valid UTF-8, but seldom without a control character.
    return text if re.sub("[\t\n\r\xa0\u200c\u200d\u3000]", "", text).isprintable() else None


def text_weights(text: str) -> list[float]:
    """The worth of each byte of `text` in UTF-8."""
    weights = _character_weights(text)
    if text.isascii():
        return weights
    sizes = (len(character.encode()) for character in text)
    return [bits / size for bits, size in zip(weights, sizes, strict=True) for _ in range(size)]


def _character_weights(text: str) -> list[float]:
    if _HEX.fullmatch(text):
        bits = _HEX_BITS if re.search("[a-fA-F]", text) else _DIGIT_BITS
        return [0.0 if character in ":-" else bits for character in text]
    drawn = math.log2(sum(size for members, size in _CLASSES if members.search(text)))
    weights = [drawn if character < _FIRST_SIGN else SIGN_BITS for character in text]
    for (start, end), bits in _runs(text):
        weights[start:end] = [min(bits, drawn)] * (end - start)
    return weights


def _runs(text: str) -> Iterator[tuple[tuple[int, int], float]]:
    """The stretches that are not drawn from all classes, and the worth of each character."""
    edges: set[int] = set()
    for run in _LETTERS.finditer(text):
        size = len(run[0])
        if run[0] >= _FIRST_SIGN:
            continue
        if not _is_word(run[0].lower()):
            yield run.span(), _LATIN_BITS
            continue
        edges.update(run.span())
        yield (
            run.span(),
            min(LETTER_BITS, WORD_BITS / size if size <= LONGEST_WORD else RUN_ON_BITS),
        )
    for run in _DIGITS.finditer(text):
        yield run.span(), YEAR_BITS / 4 if _YEAR.fullmatch(run[0]) else _DIGIT_BITS
    for run in _SEPARATORS.finditer(text):
        if run[0].isspace() or not edges.isdisjoint(run.span()):
            yield run.span(), SEPARATOR_BITS


def _is_word(letters: str) -> bool:
    if not letters.isascii() or letters in _KEYBOARD:
        return True
    return not _UNSPEAKABLE.search(letters) and sum(_LIKELIHOOD[each] for each in letters) > -4
