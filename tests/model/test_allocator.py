import platform
import subprocess
import sys

import pytest

from transformer_lib.fast import allocator

# In a process of its own, since earlier tests have already changed this one's malloc.
PAGE_FAULTS = """
from resource import RUSAGE_SELF, getrusage
from transformer_lib.fast.allocator import reusing_memory

def step():
    before = getrusage(RUSAGE_SELF).ru_minflt
    activations = [bytearray(4_000_000) for _ in range(40)]
    return getrusage(RUSAGE_SELF).ru_minflt - before

with reusing_memory():
    with reusing_memory():
        step()
    inside = step()
step()
print(inside, step())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's malloc is set up")
def test_freed_memory_is_kept_until_the_outermost_block_ends():
    inside, after = map(int, subprocess.check_output([sys.executable, "-c", PAGE_FAULTS]).split())
    assert inside < after / 10


def test_other_systems_are_left_alone(monkeypatch):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("", ""))
    monkeypatch.setattr(allocator.ctypes, "CDLL", lambda _: pytest.fail("opened the C library"))
    with allocator.reusing_memory():
        pass
