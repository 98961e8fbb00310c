"""Time and peak memory of `kriglet map`, with all defaults, as samples and cells grow.

python benchmarks/scale.py 1e5:1e7 1e6:1e7 1e6:1e8      # SAMPLES:CELLS
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SIDE = 100_000


def write_samples(count, path):
    rng = np.random.default_rng(0)
    coords, values = rng.uniform(0, SIDE, (count, 2)), rng.normal(0, 0.3, count)
    for length in np.geomspace(50, 20_000, 60):  # waves of many lengths: structure at every scale
        values += 0.2 * (length / 1000) ** 0.3 * np.sin(coords @ rng.normal(0, 1 / length, 2) + rng.uniform(0, 7))
    pd.DataFrame({"x": coords[:, 0].round(2), "y": coords[:, 1].round(2), "value": values.round(4)}).to_csv(
        path, index=False
    )


def measure(count, cells, options):
    with tempfile.TemporaryDirectory() as folder:
        write_samples(count, Path(folder, "samples.csv"))
        command = [sys.executable, "-m", "kriglet", "map", "samples.csv", "--value", "value", "--crs", "32631"]
        command += ["--bounds", "0", "0", str(SIDE), str(SIDE), "--resolution", str(SIDE / round(cells**0.5))]
        start = time.perf_counter()
        process = subprocess.Popen([*command, *options, "--out", "map"], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("kriglet map failed")
        return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


if __name__ == "__main__":
    sizes = [argument for argument in sys.argv[1:] if ":" in argument]
    for size in sizes or ["1e4:1e6", "1e5:1e6", "1e5:1e7"]:
        count, cells = (int(float(number)) for number in size.split(":"))
        seconds, megabytes = measure(count, cells, [argument for argument in sys.argv[1:] if argument not in sizes])
        print(f"{count:>9,} samples {cells:>11,} cells {seconds:8.1f} s {megabytes:6.0f} MB", flush=True)
