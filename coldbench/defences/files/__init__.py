"""Defences that a TOML file describes."""
