"""Runs job.py's rounds, and writes how long they took. Usage: timed_job.py ROUNDS FILE"""

import random
import sys
import time
from pathlib import Path

from job import one_round  # type: ignore[import]

started_s = time.monotonic()
for seed in range(int(sys.argv[1])):
    one_round(random.Random(seed))
Path(sys.argv[2]).write_text(f"{time.monotonic() - started_s} {time.process_time()}")
