"""Start a program natively, and search it for secrets that it should have wiped.

`run` is the entry, and `session` carries out one run of the program. Nothing here can attach to a
process: the only one ever seized is the child that start.c has just forked.
"""
