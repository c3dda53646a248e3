"""What `virsh save`, and `virsh dump` without --memory-only, put before QEMU's migration stream."""

import re

from coldbench.analysis.images.stream import IN_FILE, Incomplete, Piece, Stream

MAGIC = re.compile(rb"LibvirtQemud(Save|Part)")
MAX_XML = 64 << 20


def open_stream(stream: Stream) -> Stream:
    # virQEMUSaveHeader, in libvirt's qemu_saveimage.h, and then the domain's XML.
    magic, xml_size = stream.unpack("<16s4xI68x")
    if magic.endswith(b"Part"):
        stream.reading.unfinished = "libvirt did not finish writing this file"
    if xml_size > MAX_XML:
        raise Incomplete(f"the file is damaged: libvirt's header claims {xml_size} bytes of XML")
    # It can hold passwords, such as the display's.
    stream.reading.headers.append(Piece.of(IN_FILE + stream.position, stream.read(xml_size)))
    if not stream.peek(1):
        raise stream.ended()
    return stream
