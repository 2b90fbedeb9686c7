import platform
import subprocess
import sys

import pytest

# Freeing one large block makes glibc keep twice as much of whatever is freed later.
PROGRAM = """
import threading, psutil
from osnnd.daemon import allocator

def swap():
    bytearray(30_000_000)
    blocks = [bytearray(b"x") * 1_000_000 for _ in range(40)]

allocator.use_one_heap()
before = psutil.Process().memory_info().rss
thread = threading.Thread(target=swap)
thread.start()
thread.join()
kept = psutil.Process().memory_info().rss - before
allocator.return_free_memory()
print(kept, psutil.Process().memory_info().rss - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the C library is not glibc")
def test_what_another_thread_has_freed_goes_back_to_the_system():
    kept, left = map(int, subprocess.check_output([sys.executable, "-c", PROGRAM]).split())

    assert kept > 30e6
    assert left < 5e6
