"""The errors that a user can meet, each with the exit status that it gives."""


class ColdbenchError(Exception):
    """A failure whose message names its cause."""

    exit_status: int


class InputError(ColdbenchError):
    """The usage, a file or a value is wrong; nothing was done."""

    exit_status = 2


class BrokenError(ColdbenchError):
    """The work could not be finished, so it proves nothing."""

    exit_status = 3


def no_function(name: str) -> str:
    return f"no function is named {name}: it may be inlined, stripped or mangled (see nm)"
