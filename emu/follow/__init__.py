"""Following data: drives the engine in our QEMU, whose source is in emu/qemu/follow/."""
