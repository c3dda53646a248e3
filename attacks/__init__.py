"""The attacks, one file each. pyproject.toml names them, as a plug-in's would."""
