"""Write an image of any format as a raw one, whose file offsets are its addresses."""

from collections.abc import Callable
from typing import IO

import numpy as np

from coldbench.analysis.images.chunks import CHUNK_SIZE
from coldbench.analysis.images.image import Image
from coldbench.analysis.images.stream import ADDRESSED_AGAIN, UNMAPPED
from coldbench.analysis.recovery.dram import Bytes
from coldbench.errors import BrokenError, InputError


def flatten(
    image: Image, out: IO[bytes], change: Callable[[Bytes, int], None] | None = None
) -> None:
    """Leave holes for zeros, and drop what has no address.

    `change` may alter each stretch in place, given its address.
    """
    end = 0
    for piece in image:
        if UNMAPPED <= piece.address < ADDRESSED_AGAIN:
            continue
        end = max(end, piece.end)
        if piece.is_hole and not change:
            continue
        for start in range(piece.address, piece.end, CHUNK_SIZE):
            part = piece.clip(start, start + CHUNK_SIZE)
            data = np.empty(part.size, np.uint8)
            part.copy_to(data.data)
            if change:
                change(data, start)
            out.seek(start)
            out.write(data.data)
    if image.incomplete:
        raise BrokenError(f"{image.path}: {image.incomplete}")
    if not end:
        raise InputError(f"{image.path} does not say at which addresses its memory lies")
    out.truncate(end)
    out.flush()
