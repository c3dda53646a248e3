import numpy as np
import pytest

from coldbench.analysis.recovery.dram import SCRAMBLER_PERIOD, Decay, cut_power
from coldbench.errors import InputError


def share_of_ones(data):
    return np.unpackbits(data).mean()


@pytest.mark.parametrize("fraction", [0, 0.0004, 0.3, 0.5, 0.777, 1])
@pytest.mark.parametrize(("ground", "charged"), [("zeros", 0xFF), ("ones", 0)])
def test_the_stated_shares_of_charged_and_discharged_bits_flip(fraction, ground, charged):
    data = np.tile(np.array([charged, charged ^ 0xFF], np.uint8), 1 << 19)
    before = data.copy()
    Decay(fraction, 0.002, ground).apply(data)
    flips = data ^ before
    sigma = (fraction * (1 - fraction) / (1 << 22)) ** 0.5
    assert share_of_ones(flips[0::2]) == pytest.approx(fraction, abs=5 * sigma)
    assert share_of_ones(flips[1::2]) == pytest.approx(0.002, rel=0.06)


def test_stripes_follow_the_address_and_start_with_zeros():
    data = np.full(10, 0x5A, np.uint8)
    Decay(1, 0, "stripes", stripe=4).apply(data, address=2)
    assert data.tobytes().hex() == "0000ffffffff00000000"


def test_the_seed_fixes_the_decay(make_image, rng, tmp_path):
    source = make_image(rng.randbytes(600_001))
    images = []
    for seed in (1, 1, 2):
        cut_power(source, tmp_path / "out", Decay(0.3), seed=seed)
        images.append((tmp_path / "out").read_bytes())
    assert images[0] == images[1] != images[2]
    assert len(images[0]) == 600_001


def test_scrambled_zeros_read_as_one_repeating_pattern(make_image, tmp_path):
    cut_power(make_image(size=1 << 20), tmp_path / "out", Decay(0, 0), scrambled=True)
    blocks = np.fromfile(tmp_path / "out", np.uint8).reshape(-1, SCRAMBLER_PERIOD)
    assert (blocks == blocks[0]).all()
    assert share_of_ones(blocks[0]) == pytest.approx(0.5, abs=0.03)


def test_an_image_is_never_decayed_onto_itself(make_image):
    image = make_image(b"evidence")
    with pytest.raises(InputError, match="the image itself"):
        cut_power(image, image, Decay(0.3))
    assert image.read_bytes() == b"evidence"


@pytest.mark.parametrize(
    "arguments", [(30,), (-0.1,), (float("nan"),), (0.3, 2), (0.3, 0, "up"), (0.3, 0, "stripes", 0)]
)
def test_impossible_decay_is_refused(arguments):
    with pytest.raises(InputError):
        Decay(*arguments)
