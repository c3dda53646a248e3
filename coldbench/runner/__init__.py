"""One run: its plan, its boots, the search, the verdicts, and its replay."""
