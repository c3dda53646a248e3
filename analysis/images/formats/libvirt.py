"""What `virsh save`, and `virsh dump` without --memory-only, put before QEMU's migration stream."""

import re

from coldbench.analysis.images.stream import Incomplete, Stream

MAGIC = re.compile(rb"LibvirtQemud(Save|Part)")


def open_stream(stream: Stream) -> Stream:
    # virQEMUSaveHeader, in libvirt's qemu_saveimage.h, and then the domain's XML.
    magic, xml_size = stream.unpack("<16s4xI68x")
    if magic.endswith(b"Part"):
        raise Incomplete("libvirt did not finish writing this file")
    stream.seek(stream.position + xml_size)
    if not stream.peek(1):
        raise stream.ended()
    return stream
