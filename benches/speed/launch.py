"""Runs a command, and then prints its seconds and its peak memory on a line of their own.

A process inherits the peak of the one that starts it, so this one stays as small as it can.
"""

import os
import signal
import sys
import time

started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, setsigdef=[signal.SIGINT])
signal.signal(signal.SIGINT, lambda *_: os.kill(child, signal.SIGINT))
_, status, usage = os.wait4(child, 0)
bytes_per_unit = 1 if sys.platform == "darwin" else 1024
print(f"\n{time.perf_counter() - started} {usage.ru_maxrss * bytes_per_unit / 2**20}", end="")
sys.exit(os.waitstatus_to_exitcode(status))
