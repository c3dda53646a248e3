"""A `bytes` cannot be wiped: `del` frees it as it is.

With --fixed, the key is read straight into a `bytearray`, which can be overwritten.
"""

import os
import sys

if "--fixed" in sys.argv:
    key = bytearray(64)
    os.readv(0, [key])
    checksum = sum(key)
    key[:] = bytes(len(key))
else:
    key = os.read(0, 64)
    checksum = sum(key)
    del key
os.write(1, b"done\n")
