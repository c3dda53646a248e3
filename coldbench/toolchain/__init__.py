"""Building our C and assembly, reading the results, and preparing a host."""
