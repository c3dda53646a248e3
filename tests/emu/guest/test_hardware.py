"""The guest across keyboards, keymaps, kernels, cores and memory sizes."""

import pytest

from coldbench.emu.guest import GuestSpec
from coldbench.emu.guest.kernel import stock_kernel
from coldbench.emu.keyboard import characters

pytestmark = pytest.mark.guest


@pytest.mark.parametrize(
    ("keymap", "hardware"),
    [
        ("de", {"keyboard": "ps2", "cpus": 1}),
        ("fr", {"keyboard": "usb"}),
        pytest.param("us", {"keyboard": "usb-hub"}, marks=pytest.mark.long),
    ],
)
def test_every_character_of_a_keymap_arrives_after_a_sleep(booted, keymap, hardware):
    text = "".join(each for each in characters(keymap) if each.isprintable())
    assert set(map(chr, range(32, 127))) <= set(text)
    with booted(GuestSpec(keymap=keymap, iommu=keymap == "fr"), **hardware) as guest:
        assert bool(guest.run("ls /sys/class/iommu").output) == bool(guest.image.spec.iommu)
        guest.sleep()
        guest.wake()
        guest.console("printf 'Text: '; head -n 1 > /tmp/typed", [("Text:", text)])
        assert guest.fetch("/tmp/typed").decode() == text + "\n"


def test_a_usb_key_whose_release_comes_late_is_typed_once(booted):
    with booted(GuestSpec(), keyboard="usb", cpus=1) as guest:
        job = guest.start("head -n 1 > /tmp/typed", on_console=True)
        guest.run("until pidof head; do usleep 10000; done")
        for down in (True, False):
            stroke = {"down": down, "key": {"type": "qcode", "data": "a"}}
            guest.machine.qmp("input-send-event", events=[{"type": "key", "data": stroke}])
            guest.run("usleep 500000")
        guest.type("\n")
        guest.collect(job)
        assert guest.fetch("/tmp/typed") == b"a\n"


@pytest.mark.long
def test_a_users_kernel_boots_as_given_even_with_no_aes_instructions(booted, plant):
    spec = GuestSpec(kernel=stock_kernel().kernel)  # compressed, as Debian ships it
    with booted(spec, plant, without_features=("aes", "vaes")) as guest:
        guest.plant()
        guest.sleep()
        guest.wake()
        guest.verify()
        assert guest.image.versions["kernel"] == "custom"
