"""`coldbench prove`. Importing it does not load angr."""
