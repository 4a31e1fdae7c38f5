"""200 trivial jobs through our sbatch and through Debian's Slurm, on two CPUs. Slurm needs root."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/clusters"))

JOBS = 200
LOOP = f"""printf '#!/bin/sh\\ntrue\\n' >true.sh
for i in $(seq {JOBS}); do sbatch true.sh; done
while [ -n "$(squeue -h)" ]; do sleep 0.02; done"""


def rate(folder: Path, variables: dict[str, str]) -> float:
    """Returns the jobs a second, from the first sbatch until squeue is empty."""
    folder.mkdir()
    start = time.monotonic()
    subprocess.run(["bash", "-ec", LOOP], cwd=folder, env=variables, check=True, stdout=subprocess.DEVNULL)
    seconds = time.monotonic() - start
    assert len(list(folder.glob("slurm-*.out"))) == JOBS
    return JOBS / seconds


def main() -> None:
    from ours import Ours
    from real_slurm import RealSlurm

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"\n{JOBS} trivial jobs from a loop of sbatch, until squeue is empty, on two CPUs", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Ours(folder / "ours", "-j 2 --has cpus=2") as ours:
            rates = [rate(folder / str(number), ours.env) for number in range(5)]
        median = statistics.median(rates)
        print(f"  {'fairfeed':<52}{median:>9,.0f} jobs/s  ({min(rates):,.0f} to {max(rates):,.0f})", flush=True)
        if os.geteuid() != 0:
            return print("  Slurm is left out, as it has to run as root")
        with RealSlurm(folder / "real", cpus=2) as real:
            theirs = rate(folder / "theirs", real.env)
        ratio = median / theirs
        print(f"  {'Slurm':<52}{theirs:>9,.2f} jobs/s")
        print(f"  {'over Slurm':<52}{ratio:>9,.0f}         goal at least 100: {'met' if ratio >= 100 else 'MISSED'}")


main()
