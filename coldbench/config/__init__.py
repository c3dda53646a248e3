"""What users set: `--set` values and TOML files, and how they are checked."""
