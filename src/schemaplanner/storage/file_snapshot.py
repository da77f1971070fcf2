"""A file's content as a buffer that stays valid when another program overwrites the file in place, as `cp` does.

A plain mapping would then change or raise SIGBUS, and copying a large index cache would slow every command by a third.
So a large file is mapped under a Linux read lease, which blocks other programs from opening it for writing. A process
that outlives the lease replaces the mapping with a private copy at the same address.
"""

import ctypes
import mmap
import os
import signal
import sys
from contextlib import suppress
from threading import Lock, Timer
from typing import BinaryIO

import numpy as np

_MIN_MAPPED_BYTES = 16 << 20
_LEASE_SECONDS = 2  # The kernel revokes a lease after it has blocked a writer for 45 seconds.
_MREMAP_MAYMOVE_FIXED = 3

_leased_mappings: dict[int, mmap.mmap] = {}  # By the file descriptor that holds the lease.
_lock = Lock()


def read_file_snapshot(file: BinaryIO) -> memoryview:
    """Return the content of `file`, whose position must be 0, as a read-only buffer."""
    if sys.platform == "linux" and os.fstat(file.fileno()).st_size >= _MIN_MAPPED_BYTES:
        with suppress(OSError):  # Only the owner gets a lease, and only while no process has the file open for writing.
            return memoryview(_map_with_lease(file.fileno()))
    return np.fromfile(file, np.uint8).data.toreadonly()


if sys.platform == "linux":
    import fcntl

    def _map_with_lease(descriptor: int) -> mmap.mmap:
        # A blocked writer signals the holder. The default, SIGIO, would terminate this process; SIGURG is ignored.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        with _lock:
            mapping = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ, trackfd=False)
            _leased_mappings[os.dup(descriptor)] = mapping
        timer = Timer(_LEASE_SECONDS, _release_leases)
        timer.daemon = True
        timer.start()
        return mapping

    def _release_leases() -> None:
        with _lock:
            while _leased_mappings:
                descriptor, mapping = _leased_mappings.popitem()
                _replace_with_private_copy(mapping)
                os.close(descriptor)

    def _replace_with_private_copy(mapping: mmap.mmap) -> None:
        """Swap the pages of `mapping` atomically, so that arrays and other threads that use it are unaffected."""
        libc = ctypes.CDLL(None, use_errno=True)
        libc.mmap.restype = libc.mremap.restype = ctypes.c_long
        address, size = ctypes.c_void_p(np.frombuffer(mapping, np.uint8).ctypes.data), ctypes.c_size_t(len(mapping))
        protection, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        if (copy_address := libc.mmap(None, size, protection, flags, -1, ctypes.c_long(0))) != -1:
            ctypes.memmove(copy_address, address, len(mapping))
            if libc.mremap(ctypes.c_void_p(copy_address), size, size, _MREMAP_MAYMOVE_FIXED, address) != -1:
                return
        raise OSError(ctypes.get_errno(), f"cannot copy the index cache ({len(mapping):,} bytes) into memory")

    os.register_at_fork(before=_release_leases)  # A child would inherit the mapping without the timer.
