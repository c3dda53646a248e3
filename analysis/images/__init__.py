"""Reads a memory image of any format, as chunks of memory with their addresses."""
