"""A defence: a session's token is deleted at logout, and the kernel zeroes the memory it frees."""

from pydantic import Field

from coldbench.plugins import (
    MOUNT_POINT,
    Ability,
    Attack,
    Claim,
    Claims,
    Command,
    GuestFile,
    GuestSpec,
    LinuxDefence,
    LinuxVictim,
    Look,
    Scenario,
    Script,
    Secret,
    Settings,
)

# Direct I/O keeps a second copy out of the page cache.
LOG_IN = f"dd if={MOUNT_POINT}/token of=/run/session/token bs=4096 iflag=direct status=none"
LOG_OUT = "rm /run/session/token"


class LogoutSettings(Settings):
    wipe: bool = Field(True, description="the kernel zeroes the memory that it frees")


def token(scenario: Scenario) -> Secret:
    """Drawn from the seed, so that every boot of a run, and every replay, has the same one."""
    return Secret(scenario.random_bytes("token", 32), "token")


class Logout(LinuxDefence):
    summary = "Delete a session's token at logout, and zero the memory that held it."
    settings_type = LogoutSettings
    settings: LogoutSettings
    states = ("awake",)
    paper = "coldbench_example.paper:PAPER"

    def guest_spec(self, scenario: Scenario) -> GuestSpec:
        return GuestSpec(
            kernel_args=(f"init_on_free={int(self.settings.wipe)}",),
            # The encrypted volume brings the token in without leaving a copy in RAM.
            volume_files=(GuestFile("token", token(scenario).value),),
        )

    def install(self, victim: LinuxVictim) -> None:
        victim.guest.run("mkdir -p /run/session && mount -t tmpfs session /run/session")

    def steps(self, scenario: Scenario) -> Script:
        return [
            Command(LOG_IN, plants=[token(scenario)]),
            Look("logged-in"),
            Command(LOG_OUT),
            Look("logged-out"),
        ]

    def claims(self, scenario: Scenario, attack: Attack) -> Claims:
        if Ability.READ_RAM not in attack.can:
            return []
        return [
            Claim("token", "leaked", look="logged-in"),  # The control for the next claim.
            Claim("token", "protected", look="logged-out"),
        ]
