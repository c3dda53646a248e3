"""The defences' host sides, a folder each. pyproject.toml names them, as a plug-in's would."""
