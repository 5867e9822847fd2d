"""How long the commands take as whole processes, beside the start of Python itself.

python -m benchmarks.console.commands FOLDER [--cold]

FOLDER holds orange_juice/store54.csv. `--cold` adds a run with no compiled code.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.running import COMMAND


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cold", action="store_true")
    asked = parser.parse_args()
    price = [COMMAND, "price", (asked.folder / "orange_juice/store54.csv").resolve()]

    with tempfile.TemporaryDirectory() as scratch:

        def show(label: str, command: list, repeats: int, **env: str) -> None:
            times = []
            for _ in range(repeats):
                start = time.perf_counter()
                subprocess.run(
                    command, cwd=scratch, env=os.environ | env, check=True, capture_output=True
                )
                times.append(time.perf_counter() - start)
            print(f"| {label} | {statistics.median(times):.2f} |", flush=True)

        print("| Command | Median seconds |\n|---|---|")
        show("python -c pass", [sys.executable, "-c", "pass"], 5)
        show("pricerung --help", [COMMAND, "--help"], 5)
        show("importing the libraries", [sys.executable, "-c", "import cvxpy, numba, polars"], 3)
        show("pricerung price", price, 3)
        show("pricerung price --report", [*price, "--report", "report.html"], 1)
        if asked.cold:
            show("pricerung price, first run", price, 1, NUMBA_CACHE_DIR=f"{scratch}/numba")


if __name__ == "__main__":
    main()
