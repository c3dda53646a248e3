"""The USB driver and the PCI snapshot, in a bare-metal guest that prints what they see."""

import re
from contextlib import contextmanager

import pytest

from coldbench.emu.machine import MachineConfig
from coldbench.emu.qemu.machine import QemuMachine
from coldbench.sizes import MIB
from coldbench.toolchain import native

pytestmark = pytest.mark.guest

GUEST = "../tests/firmware/usb_guest"  # From native.ROOT.
DMA_SIZE = 128 * 1024
SHIFT, A, B = 42, 30, 48
CAPITAL_A = [("down", SHIFT), ("down", A), ("up", A), ("up", SHIFT)]

# QEMU's key names, in the order of Linux's key codes from 1.
FROM_1 = """esc 1 2 3 4 5 6 7 8 9 0 minus equal backspace tab q w e r t y u i o p bracket_left
bracket_right ret ctrl a s d f g h j k l semicolon apostrophe grave_accent shift backslash z x c v
b n m comma dot slash shift_r kp_multiply alt spc caps_lock f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 num_lock
scroll_lock kp_7 kp_8 kp_9 kp_subtract kp_4 kp_5 kp_6 kp_add kp_1 kp_2 kp_3 kp_0 kp_decimal"""
CODES = {name: code for code, name in enumerate(FROM_1.split(), 1)}
CODES |= {"less": 86, "kp_enter": 96, "ctrl_r": 97, "kp_divide": 98, "alt_r": 100, "delete": 111}

XHCI = "qemu-xhci,id=xhci,addr=7"


def keyboard(port):
    return f"usb-kbd,id=keyboard,bus=xhci.0,port={port}"


class Guest:
    def __init__(self, machine):
        self.machine = machine
        self.dma = int(machine.expect(r"ready (\w{8})", stage="start")[1], 16)
        self.started = machine.console.text

    def order(self, letter):
        self.machine.console.send(letter)
        return self.machine.expect(r"(?s)(.*?)done \w{8}\n", stage=f"order {letter}")[1]

    def events(self, count):
        lines = (self.machine.expect(r"(down|up) (\w{8})", stage="keys") for _ in range(count))
        return [(line[1], int(line[2], 16)) for line in lines]

    def press(self, *keys):
        # The keyboard is in extra_args, where the machine's own `press` does not look for it.
        for down, order in ((True, keys), (False, reversed(keys))):
            for key in order:
                self.set_key(key, down)

    def set_key(self, key, down):
        event = {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
        self.machine.qmp("input-send-event", events=[event])

    def dma_area(self):
        return self.machine.read(self.dma, DMA_SIZE)


def values(label, text):
    return [int(value, 16) for value in re.findall(rf"(?m)^{label} (\w{{8}})", text)]


@contextmanager
def booted(folder, *devices, keyboard="ps2"):
    image = native.make("usb-guest", f"{GUEST}/Makefile", ["firmware", GUEST]) / "guest.bin"
    extra = tuple(word for device in devices for word in ("-device", device))
    config = MachineConfig(
        image, folder, memory=32 * MIB, cpus=1, tpm=False, keyboard=keyboard, extra_args=extra
    )
    with QemuMachine(config) as machine:
        yield Guest(machine)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("usb"), keyboard="usb") as guest:
        yield guest


def test_every_key_gives_its_linux_code(guest):
    for name, code in CODES.items():
        guest.machine.press(name)
        assert guest.events(2) == [("down", code), ("up", code)], name


def test_keys_typed_while_the_payload_is_busy_are_kept_and_then_wiped(guest):
    report_of_b = bytes([0, 0, 5, 0, 0, 0, 0, 0])
    before = guest.dma_area().count(report_of_b)
    guest.order("b")
    guest.machine.type("b" * 60)
    assert guest.dma_area().count(report_of_b) >= before + 59
    guest.order("p")
    assert guest.events(120) == [("down", B), ("up", B)] * 60
    assert guest.dma_area().count(report_of_b) <= before


def test_controller_is_admitted_first_and_stop_leaves_nothing(tmp_path):
    with booted(tmp_path, XHCI, keyboard(1)) as guest:
        assert values("admit", guest.started) == values("master", guest.started) == [7 << 3]
        assert values("master-before-admit", guest.started) == [0]
        assert any(guest.dma_area())
        guest.order("s")
        guest.press("a")
        assert guest.order("m") == ""
        assert not any(guest.dma_area())


@pytest.mark.parametrize(
    "devices",
    [
        pytest.param([XHCI, keyboard(2) + ",usb_version=1"], id="full-speed"),
        pytest.param(
            [
                XHCI,
                *(f"usb-hub,bus=xhci.0,port=1{'.8' * tier}" for tier in range(5)),
                "usb-mouse,bus=xhci.0,port=1.1",
                keyboard("1.8.8.8.8.3"),
            ],
            id="five-hubs-and-a-mouse",
        ),
        pytest.param(["qemu-xhci,addr=6", XHCI, keyboard(4)], id="second-controller"),
    ],
)
def test_keyboard_is_found(devices, tmp_path):
    with booted(tmp_path, *devices) as guest:
        guest.press("shift", "a")
        assert guest.events(4) == CAPITAL_A


def test_only_the_path_to_a_controller_behind_a_root_port_is_restored(tmp_path):
    devices = ["pcie-root-port,chassis=1,id=bridge,addr=8", "qemu-xhci,id=xhci,bus=bridge"]
    with booted(tmp_path, *devices, keyboard(1), "virtio-rng-pci") as guest:
        assert values("admit", guest.started) == [2 << 8]
        assert values("master", guest.started) == [8 << 3, 2 << 8]
        guest.press("shift", "a")
        assert guest.events(4) == CAPITAL_A


@pytest.mark.parametrize("port", ["2", "1.4"])
def test_keyboard_can_be_plugged_in_and_out_at_the_prompt(port, tmp_path):
    with booted(tmp_path, XHCI, "usb-hub,bus=xhci.0,port=1") as guest:
        for _ in range(2):
            guest.machine.qmp("device_add", driver="usb-kbd", id="new", bus="xhci.0", port=port)
            guest.order("w")
            guest.set_key("shift", True)
            assert guest.events(1) == [("down", SHIFT)]
            guest.machine.qmp("device_del", id="new")
            assert guest.events(1) == [("up", SHIFT)]


def test_without_a_controller_no_device_is_touched(tmp_path):
    with booted(tmp_path) as guest:
        assert values("admit", guest.started) == values("master", guest.started) == []
