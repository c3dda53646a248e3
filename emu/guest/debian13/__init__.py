"""A whole Debian 13: GRUB, the stock kernel and initramfs, an encrypted root, and systemd."""
