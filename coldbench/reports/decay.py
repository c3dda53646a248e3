"""The charts of decay: the keys that come back from it, and a picture that fades."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from coldbench.analysis.recovery.dram import Decay
from coldbench.attacks.retention import MODULES
from coldbench.errors import InputError
from coldbench.reports import drawing
from coldbench.reports.bars import HEADS, hosts, values
from coldbench.reports.blocks import Chart
from coldbench.reports.drawing import LEAKED, MAX_LANES, PROTECTED, SERIES, Style
from coldbench.reports.results import Results
from coldbench.runner.plan import OFF

_CURVE = r"curve (aes-\d+) reverse=([\d.]+) decay=(\d+) listed"
_LOST = "Charged bits lost (%)"
_DESKTOP = MODULES["ddr4-desktop"]


def recovery(results: Results) -> Iterator[Chart]:
    """The share of AES keys rebuilt from a decayed schedule, from `bench recovery`."""
    rows = results.measured("recovery", _CURVE)
    curves: dict[str, dict[str, dict[int, float]]] = {}
    for row in rows:
        cipher, reverse, decay = re.findall(_CURVE, row.name)[0]
        curves.setdefault(reverse, {}).setdefault(cipher, {})[int(decay)] = row.ours
    if not curves:
        return
    ciphers = sorted({cipher for panel in curves.values() for cipher in panel})
    styles = dict(zip(ciphers, SERIES, strict=False))
    with drawing.canvas("native", 2.9, "on modelled decay") as sheet:
        panels = sheet.figure.subplots(1, len(curves), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (reverse, panel) in zip(panels, curves.items(), strict=True):
            for cipher in sorted(panel.keys() & styles.keys()):
                x, y = zip(*sorted(panel[cipher].items()), strict=True)
                axes.plot(x, y, **styles[cipher], clip_on=False)
            flips = f"{100 * float(reverse):g}% flip" if float(reverse) else "No bit flips"
            axes.set(title=f"{flips} the other way", xlabel=_LOST, ylim=(0, 104))
            axes.grid(axis="y")
        panels[0].set_ylabel("Keys rebuilt (%)")
        sheet.legend({cipher.upper(): style for cipher, style in styles.items()})
        caption = (
            "Schedules at a known place, each under a short time limit. A key counts if it is "
            f"among the candidates listed. Host: {hosts(rows)}."
        )
        chart = sheet.chart("recovery", "Key recovery against decay", caption, HEADS, values(rows))
    yield chart


def decayed_runs(results: Results) -> Iterator[Chart]:
    """Whether a blind search of each decayed guest gave a secret."""
    tried = [
        (
            f"{OFF if boot.name == 'control' else entry.defence}, {entry.scenario.state}"
            + ", scrambled" * boot.decay.scrambled,
            entry.scenario.seed,
            round(100 * boot.decay.fraction, 3),
            len(boot.decay.keys),
            ", ".join(boot.decay.recovered),
            boot.decay.volume_opened,
            boot.decay.incomplete,
        )
        for entry in results.entries
        if entry.run and entry.status != "invalid"
        for boot in entry.run.boots
        if boot.decay and boot.name in ("control", "defended")
    ]
    if not tried:
        return
    styles: dict[str, Style] = {
        "A secret was rebuilt": LEAKED,
        "None was": PROTECTED,
        "The search stopped early": {"marker": "x", "color": drawing.GREY, "linestyle": ""},
    }
    rebuilt, nothing, stopped = styles
    lanes = sorted({row[0] for row in tried})[:MAX_LANES]
    points: dict[tuple[str, float], dict[str, None]] = {}
    for lane, _, lost, _, secrets, opened, incomplete in tried:
        kind = rebuilt if secrets or opened else stopped if incomplete else nothing
        if lane in lanes:
            points.setdefault((lane, lost), {})[kind] = None
    with drawing.canvas("emulated", 1.35 + 0.32 * len(lanes)) as sheet:
        axes = sheet.figure.subplots()
        for (lane, lost), kinds in points.items():
            for at, kind in enumerate(kinds):
                y = lanes.index(lane) + 0.3 * (at - (len(kinds) - 1) / 2)
                axes.plot(lost, y, **styles[kind], clip_on=False)
        drawing.lanes(axes, lanes, 30)
        axes.set(xlim=(0, 100), xlabel=_LOST, ylabel="Defence")
        axes.grid()
        sheet.legend({k: v for k, v in styles.items() if any(k in p for p in points.values())})
        chart = sheet.chart(
            "decayed-guests",
            "What a blind search gets from a decayed guest",
            "The search knows no secret. It rebuilds AES keys from all of RAM, and tries them on "
            "the guest's volume.",
            ("machine", "seed", "percent_lost", "keys", "recovered", "volume_opened", "incomplete"),
            dict.fromkeys(tried),
        )
    yield chart


def _padlock(side: int = 512) -> NDArray[np.uint8]:
    """A picture with light, dark and a gradient."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    ring = np.hypot(x, np.minimum(y + 0.38, 0))
    shackle = (abs(ring - 0.34) < 0.085) & (y < 0)
    body = np.hypot(np.maximum(abs(x) - 0.5, 0), np.maximum(abs(y - 0.33) - 0.34, 0)) < 0.12
    keyhole = (np.hypot(x, y - 0.22) < 0.13) | ((abs(x) < 0.055) & (abs(y - 0.4) < 0.2))
    shades = np.select([keyhole, body, shackle], [255, 15 + 35 * (x + y + 1), 70], 240 - 14 * y)
    return shades.astype(np.uint8)


def fading(
    picture: NDArray[np.uint8] | None = None,
    seconds: Sequence[float] = (0, 10, 20, 30, 40, 60),
    temperature: float = 20,
) -> Chart:
    """A greyscale picture after `seconds` without power, through the model that runs use."""
    picture = _padlock() if picture is None else picture
    if picture.ndim != 2 or picture.dtype != np.uint8 or not picture.size:
        raise InputError("the picture must be a two-dimensional array of bytes")
    if not seconds or min(seconds) < 0:
        raise InputError("give one or more times without power, none below zero")
    rows = []
    with drawing.canvas("emulated", 3.9, "a model of decay") as sheet:
        layout = sheet.figure.add_gridspec(2, len(seconds), height_ratios=(1, 1.5))
        for at, time in enumerate(seconds):
            lost, faded = _DESKTOP.decay(time, temperature), picture.copy()
            Decay(lost).apply(faded.reshape(-1))
            rows.append((time, 100 * lost, 100 * float(np.unpackbits(faded ^ picture).mean())))
            frame = sheet.figure.add_subplot(layout[0, at])
            frame.imshow(faded, cmap="gray", vmin=0, vmax=255)
            frame.set(xticks=(), yticks=(), frame_on=False, xlabel=f"{time:g} s")
        axes = sheet.figure.add_subplot(layout[1, :])
        times = np.linspace(0, max(*seconds, 1), 241)
        keys: dict[str, Style] = {}
        for (name, module), style in zip(MODULES.items(), SERIES, strict=False):
            keys[name] = style | {"marker": ""}
            axes.plot(times, [100 * module.decay(t, temperature) for t in times], **keys[name])
        keys["The pictures"] = SERIES[0] | {"linestyle": ""}
        axes.plot(seconds, [row[1] for row in rows], **keys["The pictures"], clip_on=False)
        axes.set(xlabel=f"Time without power at {temperature:g} °C (s)", ylabel=_LOST)
        axes.set(xlim=(0, times[-1]), ylim=(0, 104))
        axes.grid(axis="y")
        sheet.legend(keys)
        return sheet.chart(
            "fading",
            "A picture in RAM fades",
            "Bits fall to a ground state that alternates every 64 KiB. The curves are published "
            f"measurements of three modules; the pictures follow that of {_DESKTOP.source}.",
            ("seconds", "percent_of_charged_bits_lost", "percent_of_bits_changed"),
            rows,
        )
