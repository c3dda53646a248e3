"""Explaining a leak: which code made a copy, who holds it, and what it opens."""
