"""`make chaos`: the same jobs and mark edits, calmly and then under seeded faults."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos import trial

SITES = {"embedded": None, "system": "system", "4.x": "4.x"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000, help="a multiple of 8")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fault-every", type=float, default=50, help="jobs, on average")
    parser.add_argument("--on", nargs="+", choices=SITES, default=SITES, help="which RabbitMQ")
    given = parser.parse_args()
    folder, failed, calm = Path(tempfile.mkdtemp(prefix="parfocal-chaos-")), False, None
    for name in ["calm", *given.on]:
        began = time.monotonic()
        faults = {"broker": SITES[name], "fault_every": given.fault_every} if calm else {}
        outcome = trial.run(folder / name, given.jobs, given.seed, **faults)
        calm = calm or outcome
        failed |= bool(found := trial.complaints(outcome, calm, given.jobs))
        print(f"{name}, {time.monotonic() - began:.0f} s: {'; '.join(found) or 'all is well'}")
        for what, count in sorted([*outcome.faults.items(), *outcome.moves.items()]):
            print(f"{count:8} {what}{' moves' * (what in outcome.moves)}", flush=True)
    if failed:
        sys.exit(f"The logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
