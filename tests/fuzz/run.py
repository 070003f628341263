"""Runs the fuzz targets of a build folder. A finding is saved in that folder, under findings/."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import SEEDS


def fuzz(name, build, scratch, limit):
    corpus, findings = scratch / name, build / "findings"
    findings.mkdir(exist_ok=True)
    command = [build / "tests/fuzz" / f"fuzz_{name}", corpus, "-seed=1", limit, "-max_len=8192"]
    command += ["-timeout=20", "-malloc_limit_mb=256", f"-artifact_prefix={findings}/{name}-"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        print(f"{name}: FAILED", *result.stderr.splitlines()[-60:], sep="\n", flush=True)
        return False
    covered = re.findall(r"cov: (\d+)", result.stderr)[-1]
    print(f"{name}: {result.stderr.splitlines()[-1]}, {covered} edges covered", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(SEEDS)}; default: all")
    parser.add_argument("--seconds", type=int, help="for each; default: 3,000 runs, repeatably")
    args = parser.parse_args()
    limit = f"-max_total_time={args.seconds}" if args.seconds else "-runs=3000"
    names = args.targets or list(SEEDS)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        for name in names:
            Path(folder, name).mkdir()
            with tempfile.TemporaryDirectory() as work:
                for number, seed in enumerate(SEEDS[name](Path(work))):
                    Path(folder, name, str(number)).write_bytes(seed)
        verdicts = list(pool.map(lambda name: fuzz(name, args.build, Path(folder), limit), names))
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
