"""What there is to run: the defences and attacks, and the settings of each."""

from typing import Any, get_args

from coldbench.attacks.base import ATTACKS
from coldbench.config.settings import Settings
from coldbench.defences.base import DEFENCES
from coldbench.defences.none import NoDefence
from coldbench.sweeps.sweep import Sweep, expand
from coldbench.systems.work import OWNER, OwnerSettings


def list_all() -> dict[str, list[dict[str, Any]]]:
    """List the defences, the attacks, and the pairs that make sense under default settings."""
    scenarios = [plan.scenario for plan in expand(Sweep(states=list(NoDefence.states))).plans]
    return {
        "defences": [
            _entry(name, each.summary, each.settings_type) | {"mutants": list(each.mutants)}
            for name, each in DEFENCES.items()
        ],
        "attacks": [_entry(name, a.summary, a.settings_type) for name, a in ATTACKS.items()],
        "owner": [_entry(OWNER, "Works while an awake machine is attacked.", OwnerSettings)],
        "pairs": [s.model_dump(include={"defence", "attack", "state"}) for s in scenarios],
    }


def _entry(name: str, summary: str, model: type[Settings]) -> dict[str, Any]:
    settings = [
        {
            "name": field.alias,
            "default": field.default,
            "choices": [each for each in get_args(field.annotation) if isinstance(each, str)],
            "description": field.description or "",
        }
        for field in model.model_fields.values()
    ]
    return {"name": name, "summary": summary, "settings": settings}
