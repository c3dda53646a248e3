# SPDX-License-Identifier: GPL-2.0
obj-y := ciphers.o keys.o marker.o pages.o power.o sme.o task.o volumes.o
ccflags-y := -I$(srctree)
