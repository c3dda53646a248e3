"""A user's defence files. They are copied once, and the copy is what runs and is recorded."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coldbench.defences.files.driver import load_defence
from coldbench.defences.lookup import is_file, split
from coldbench.errors import InputError
from coldbench.scenario import Image, Scenario
from coldbench.show import printable

FOLDER = "defence"


def _with_paths(scenario: Scenario, change: Callable[[str], object]) -> Scenario:
    parts = (str(change(part)) if is_file(part) else part for part in split(scenario.defence))
    return scenario.model_copy(update={"defence": "+".join(parts)})


def copied(scenario: Scenario, directory: Path) -> Scenario:
    """Copy the files into `directory`, and return the scenario that names the copies.

    The files keep their places relative to one another. Links are followed.
    """
    drivers = {name: load_defence(Path(name)) for name in split(scenario.defence) if is_file(name)}
    files = {file for driver in drivers.values() for file in driver.files}
    tops = [folder for driver in drivers.values() for folder in driver.tops]
    top = os.path.commonpath([*tops, *(file.parent for file in files)]) if files else ""
    folder = directory.resolve() / FOLDER
    places = {file: folder / file.relative_to(top) for file in files}
    for file, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, place)
    copy = _with_paths(scenario, lambda name: places[drivers[name].files[0]])
    for part in filter(is_file, split(copy.defence)):
        load_defence(Path(part), within=folder)  # From its new place it must name only copies.
    return copy


def recorded(scenario: Scenario, directory: Path) -> Scenario:
    """The scenario with its paths starting at `directory`, which holds the copies."""
    image = scenario.image and scenario.image.as_recorded()
    public = scenario.model_copy(update={"supplied": {}, "image": image})
    return _with_paths(public, lambda name: Path(name).relative_to(directory.resolve()))


@dataclass(frozen=True)
class Given:
    """What no record holds, and a replay's user must give again."""

    secrets: Mapping[str, bytes] = field(default_factory=dict)
    images: Sequence[Image] = ()


def received(scenario: Scenario, directory: Path, given: Given) -> Scenario:
    """A recorded scenario with its paths made absolute. It may reach nothing outside.

    So it gets a supplied secret or an image only from `given`, and never from a path in it.
    """
    folder, secrets = directory.resolve(), given.secrets
    image = scenario.image and _image_again(scenario.image, given.images)
    for part in filter(is_file, split(scenario.defence)):
        try:
            driver = load_defence(folder / part, within=folder)
        except InputError as error:
            raise InputError(f"{error}; a replay reads only its own folder") from None
        if driver.image and not image:
            raise InputError(f"{part} names an image, and the record does not say which it was")
        for name in driver.supplied.keys() - secrets.keys():
            raise InputError(
                f"the secret {name!r} was supplied by the user, so no record holds it; "
                f"give it again with --secret-file {name}=FILE"
            )
    again = scenario.model_copy(update={"supplied": dict(secrets), "image": image})
    return _with_paths(again, folder.joinpath)


def _image_again(recorded: Image, given: Sequence[Image]) -> Image:
    for image in given:
        if image.sha256 == recorded.sha256:
            return image
    others = "".join(f"; {image.name} has the SHA-256 {image.sha256}" for image in given)
    raise InputError(
        printable(
            f"no record holds its image; give it again with --image FILE. It was {recorded.name}, "
            f"of {recorded.size:,} bytes, with the SHA-256 {recorded.sha256}{others}"
        )
    )


def relative_to(directory: Path, defence: str) -> str:
    """A defence's name as written in a file in `directory`, with its paths made absolute."""
    return "+".join(str(directory.resolve() / p) if is_file(p) else p for p in split(defence))


def label(scenario: Scenario) -> str:
    """A name for a scenario's folder."""
    defence = "+".join(Path(part).stem for part in split(scenario.defence))
    return re.sub(r"[^\w+-]", "_", f"{defence[:60]}-{scenario.attack}-{scenario.state}")
