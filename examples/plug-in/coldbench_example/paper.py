"""What the defence's author says of it. A report sets each statement beside the results."""

from coldbench.reports import Paper, PaperClaim, verdicts

PAPER = Paper(
    "Logout",
    "The guide to plug-ins, which stands in for a paper.",
    [
        PaperClaim(
            "A defence",
            "After logout a PCI device cannot find the token.",
            verdicts(
                "logout",
                "stakeout",
                leaked=["token at logged-in"],
                protected=["token at logged-out"],
            ),
        )
    ],
)
