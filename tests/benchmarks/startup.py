"""The whole command on one volume of 49 x 496 x 1024, with its report, against a bare Python process.

Usage: startup.py [OTHER], where OTHER is the `octframe` program of another installation to set beside it.
The baseline imports NumPy and onnxruntime, reads the file and takes its fourth root. A first run is one
with an empty cache of compiled code, as after installing. On a busy machine, go by the CPU time.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from octframe.synthetic import generate_eye, write_vol

REPEATS = 7
BASELINE = """
import sys, numpy as np, onnxruntime
with np.errstate(invalid="ignore"):
    np.fromfile(sys.argv[1], np.float32) ** 0.25
"""


def timed(command, **environment):
    """The wall and CPU seconds of a command, with all its processes."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def segment(program, scan, cache):
    with tempfile.TemporaryDirectory() as out:
        return timed([*program, "segment", scan, "-o", out], NUMBA_CACHE_DIR=str(cache))


def show(name, times, base):
    wall, cpu = (
        f"{ours:5.2f} s ({ours / theirs:4.1f} times)" for ours, theirs in zip(times, base, strict=True)
    )
    print(f"{name:<18} {wall}, CPU {cpu}")


def main(folder):
    write_vol(scan := folder / "volume.vol", generate_eye(0, bscans=49, ascans=1024).scan)
    programs = {"this": [sys.executable, "-m", "octframe"]} | (
        {"other": sys.argv[1:]} if sys.argv[1:] else {}
    )
    first = {name: segment(program, scan, folder / name) for name, program in programs.items()}
    rounds = [
        [
            timed([sys.executable, "-c", BASELINE, scan]),
            *(segment(programs[n], scan, folder / n) for n in programs),
        ]
        for _ in range(REPEATS)
    ]
    base, *later = np.min(rounds, axis=0)
    show("baseline", base, base)
    for name, times in zip(programs, later, strict=True):
        show(name, times, base)
        show(f"{name}, first run", first[name], base)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
