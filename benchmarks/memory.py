"""How much memory this process holds. It needs Linux with glibc, and imports nothing of ours."""

import ctypes
import gc
import os
from pathlib import Path


def resident_megabytes():
    """After giving back what is free, so that a difference counts what is kept, by native code too."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
