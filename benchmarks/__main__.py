"""`make bench`: both main jobs beside their peers, or the benchmarks that are named."""

import subprocess
import sys

MAIN_JOBS = (["segmentation"], ["retrieval", "speed"], ["localization"])

for name, *arguments in [sys.argv[1:]] if sys.argv[1:] else MAIN_JOBS:
    print(f"\n== {name}", flush=True)
    # A process for each, since they set threads and measure memory.
    if status := subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *arguments]):
        sys.exit(status)
