"""coldbench list"""

import json

from coldbench.cli.options import Json
from coldbench.show import table
from coldbench.sweeps.catalogue import list_all


def command(as_json: Json = False) -> None:
    """List the defences and attacks, their settings, and the pairs that make sense."""
    found = list_all()
    if as_json:
        print(json.dumps(found))
        return
    defences, attacks = found["defences"], found["attacks"]
    settings = [
        (owner["name"], s["name"], s["default"], _meaning(s["description"], s["choices"]))
        for owner in defences + attacks + found["owner"]
        for s in owner["settings"]
    ]
    settings += [
        (d["name"], "mutant", None, ", ".join(d["mutants"])) for d in defences if d["mutants"]
    ]
    states: dict[tuple[str, str], list[str]] = {}
    for pair in found["pairs"]:
        states.setdefault((pair["defence"], pair["attack"]), []).append(pair["state"])
    grid = [
        (d["name"], *(", ".join(states.get((d["name"], a["name"]), "-")) for a in attacks))
        for d in defences
    ]
    print(
        table(("defence", "what it is"), [(d["name"], d["summary"]) for d in defences]),
        table(("attack", "what it does"), [(a["name"], a["summary"]) for a in attacks]),
        table(("makes sense", *(a["name"] for a in attacks)), grid),
        table(("owner", "--set", "default", "meaning"), settings),
        sep="\n\n",
    )


def _meaning(description: str, choices: list[str]) -> str:
    return ": ".join(part for part in (description, ", ".join(choices)) if part)
