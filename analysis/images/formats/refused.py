"""Containers that we know but cannot decode. Scanned as raw, they would silently hide keys."""

import re

from coldbench.errors import InputError

UNPACK = "unpack it first"
CONVERT = "convert it to a raw image first"

CONTAINERS = (
    (rb"PAGEDU(MP|64)", "a Windows crash dump", CONVERT),
    (rb"ZDMP", "a compressed crash dump from DumpIt", CONVERT),
    (rb".{4086}(S1SUSPEND|ULSUSPEND)", "a Linux hibernation image", CONVERT),
    (rb"hibr|HIBR|(wake|WAKE|RSTR|rstr).\0\0\0", "a Windows hibernation file", CONVERT),
    (rb"([\xd0\xd2\xd3]\xbe){2}|\xd1\xba\xd1\xba", "a VMware snapshot", "scan its .vmem file"),
    (rb"\x7fVirtualBox SavedState", "a VirtualBox saved state", "use `VBoxManage debugvm`"),
    (rb"\x14\x20\x28\x01", "a Hyper-V saved state", CONVERT),
    (rb"Xen saved domain|LinuxGuestRecord|XenSavedDomain", "a saved Xen domain", CONVERT),
    (rb"libvirt-xml\n \0 \r|LibxlFmt|\xff{8}XENF", "a saved Xen domain", CONVERT),
    (rb"[\xce\xcf]\xfa\xed\xfe.{8}\x04\0\0\0", "a Mach-O core file", CONVERT),
    (rb"DISKDUMP", "a diskdump file", CONVERT),
    (rb"\xed\x23\x8f\x61\x73\x01\x19\xa8", "an LKCD dump", CONVERT),
    (rb"VMA\0\0\0\0\x01", "a Proxmox backup", UNPACK),
    (rb"KDMV[\x01-\x03]\0\0\0", "a VMDK disk image", CONVERT),
    (rb"vhdxfile|conectix", "a VHD or VHDX disk image", CONVERT),
    (rb".{64}\x7f\x10\xda\xbe", "a VDI disk image", CONVERT),
    (rb"QFI\xfb", "a qcow disk image", CONVERT),
    (rb"[EL]VF(\x09\r\n\xff\0|2\r\n\x81)", "an EWF (E01) image", CONVERT),
    (rb"AFF10\r\n\0", "an AFF image", CONVERT),
    (rb"HPAK", "an HPAK image", CONVERT),
    (rb"PK\x03\x04", "a zip archive or an AFF4 image", UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7z archive", UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", UNPACK),
    (rb"MSCF\0\0\0\0", "a cabinet archive", UNPACK),
    (rb".{257}ustar", "a tar archive", UNPACK),
    (rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "an LZ4 file", UNPACK),
    (rb"\x89LZO\0\r\n\x1a\n", "an lzop file", UNPACK),
    (rb"\x5d\0\0..\xff{8}", "an LZMA file", UNPACK),
    (rb"\x1f\x9d\x90", "a file from compress (.Z)", UNPACK),
    (rb"Salted__|age-encryption\.org/", "an encrypted file", "decrypt it first"),
    (rb"LZIP\x01", "an lzip file", UNPACK),
    (rb"\xff\x06\0\0sNaPpY", "a Snappy file", UNPACK),
)


def check(head: bytes) -> None:
    for magic, name, advice in CONTAINERS:
        if re.match(magic, head, re.DOTALL):
            raise InputError(
                f"this is {name}, which cannot be decoded; {advice}, or search its bytes as they "
                "are with --raw"
            )
