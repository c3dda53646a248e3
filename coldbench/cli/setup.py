"""coldbench setup"""

import json

from coldbench.cli.options import Json
from coldbench.toolchain.installation import setup


def command(as_json: Json = False) -> None:
    """Build the emulator, the guest and Hypnoguard into the cache. It needs no root."""
    cache = setup()
    print(json.dumps({"cache": str(cache)}) if as_json else f"Ready. The cache is {cache}.")
