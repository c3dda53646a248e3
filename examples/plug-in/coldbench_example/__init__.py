"""A worked example of a coldbench plug-in. See docs/guide/plug-ins.md."""
