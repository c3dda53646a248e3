"""The same in Python. Its argument is holder.c as a library."""

import ctypes
import hmac
import sys

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

holder = ctypes.CDLL(sys.argv[1])
holder.next_key.restype = ctypes.POINTER(ctypes.c_uint8 * 32)


def next_key():
    return memoryview(holder.next_key(32).contents).cast("B")


key = bytearray(32)
contexts = [Cipher(algorithms.AES(next_key()), modes.CBC(bytes(16))).decryptor()]
key[:] = next_key()
contexts.append(hmac.new(key, digestmod="sha256"))
key[:] = bytes(32)
holder.rest()
contexts.clear()
holder.rest()
