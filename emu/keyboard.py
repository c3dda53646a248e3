"""Which keys give a text under each console keymap. Keys have QEMU's names (QKeyCode)."""

import re
import unicodedata
from functools import cache
from typing import Literal

from coldbench.errors import InputError

Keymap = Literal["us", "de", "fr"]
Chord = tuple[str, ...]

_ROWS = (
    "grave_accent 1 2 3 4 5 6 7 8 9 0 minus equal",
    "q w e r t y u i o p bracket_left bracket_right",
    "a s d f g h j k l semicolon apostrophe backslash",
    "less z x c v b n m comma dot slash",
)
_IN_EVERY_LAYOUT = {" ": "spc", "\n": "ret", "\t": "tab", "\b": "backspace", "\x1b": "esc"}
_NAMED = {
    **{name: name for name in ("ctrl", "alt", "shift", "esc", "tab", "backspace", "delete")},
    **{name: name for name in ("up", "down", "left", "right", "home", "end", "sysrq")},
    **{"enter": "ret", "space": "spc", "super": "meta_l", "pageup": "pgup", "pagedown": "pgdn"},
}
_LEVELS: tuple[Chord, ...] = ((), ("shift",), ("alt_r",))

# A dead key stands in the tables as its combining mark. Followed by a space it gives the sign.
_GRAVE, _ACUTE, _CIRCUMFLEX, _TILDE, _DIAERESIS = "\u0300", "\u0301", "\u0302", "\u0303", "\u0308"
_SIGNS = {_GRAVE: "`", _CIRCUMFLEX: "^", _TILDE: "~"}
_ACCENTED = "ÀÁÂÃÄÈÉÊËÌÍÎÏÑÒÓÔÕÖÙÚÛÜÝàáâãäèéêëìíîïñòóôõöùúûüýÿ"  # in the kernel's accent table

# For each level, the rows of _ROWS; a space is a key that gives nothing.
_LAYOUTS: dict[Keymap, tuple[tuple[str, ...], ...]] = {
    "us": (
        ("`1234567890-=", "qwertyuiop[]", "asdfghjkl;'\\", " zxcvbnm,./"),
        ("~!@#$%^&*()_+", "QWERTYUIOP{}", 'ASDFGHJKL:"|', " ZXCVBNM<>?"),
    ),
    "de": (
        (f"{_CIRCUMFLEX}1234567890ß{_ACUTE}", "qwertzuiopü+", "asdfghjklöä#", "<yxcvbnm,.-"),
        (f'°!"§$%&/()=?{_GRAVE}', "QWERTZUIOPÜ*", "ASDFGHJKLÖÄ'", ">YXCVBNM;:_"),
        ("  ²³   {[]}\\", f"@          {_TILDE}", "", "|"),
    ),
    "fr": (
        ("²&é\"'(-è_çà)=", f"azertyuiop{_CIRCUMFLEX}$", "qsdfghjklmù*", "<wxcvbn,;:!"),
        (" 1234567890°+", f"AZERTYUIOP{_DIAERESIS}£", "QSDFGHJKLM%", ">WXCVBN?./§"),
        (f"  {_TILDE}#{{[|{_GRAVE}\\ @]}}",),
    ),
}


@cache
def characters(keymap: Keymap) -> dict[str, tuple[Chord, ...]]:
    """Every character that can be typed under a keymap, with its key presses."""
    keys: dict[str, tuple[Chord, ...]] = {
        character: ((*modifiers, key),)
        for modifiers, rows in zip(_LEVELS, _LAYOUTS[keymap], strict=False)
        for names, row in zip(_ROWS, rows, strict=False)
        for key, character in zip(names.split(), row, strict=False)
    }
    keys |= {character: ((key,),) for character, key in _IN_EVERY_LAYOUT.items()}
    dead = {mark: keys.pop(mark) for mark in list(keys) if unicodedata.combining(mark)}
    for mark, sign in _SIGNS.items():
        if mark in dead:
            keys.setdefault(sign, dead[mark] + keys[" "])
    for accented in _ACCENTED:
        letter, mark = list(unicodedata.normalize("NFD", accented))
        if mark in dead:
            keys.setdefault(accented, dead[mark] + keys[letter])
    return keys


def named_chord(name: str) -> Chord:
    """The keys of a name such as "ctrl-alt-f2". Letters and digits are those of a US keyboard."""
    keys = [key.strip() for key in re.split("[-+]", name.lower())]
    for key in keys:
        if key not in _NAMED and not re.fullmatch("[a-z0-9]|f[1-9]|f1[0-2]", key):
            known = f"letters, digits, f1 to f12, {', '.join(_NAMED)}"
            raise InputError(f'there is no key {key!r}; join any of {known}, as in "ctrl-alt-f2"')
    return tuple(_NAMED.get(key, key) for key in keys)


def chords(text: str, keymap: Keymap) -> list[Chord]:
    """The key presses that type a text; each chord is modifiers and then one key."""
    keys = characters(keymap)
    try:
        return [chord for each in unicodedata.normalize("NFC", text) for chord in keys[each]]
    except KeyError as error:
        raise InputError(f"{error.args[0]!r} cannot be typed under the {keymap} keymap") from None
