"""Table 3 of Lang et al. 2013: training time, and each stage's time on one 49 x 496 x 1024 volume.

    python tests/benchmarks/lang2013.py [--bscans 49] [--volumes 5] [--pipeline lang2013]

As in the paper, five volumes give three training B-scans each. The eyes are generated. Training and
segmenting each run in a process of their own, so that each has its own peak memory.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import wraps
from pathlib import Path

import octframe
from octframe.pipeline.step import Step
from octframe.synthetic import generate_eye, write_vol

LIMIT_MB = 1500
STAGES = {
    "preprocess": ("Retina detection and flattening", 19),
    "extract": ("Calculating features", 12),
    "predict": ("Random forest classification", 75),
    "refine": ("Final segmentation", 11),
}


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def generate(folder, bscans):
    write_vol(folder / "scan.vol", generate_eye(100, bscans=bscans, ascans=1024, bscan_um=120.0).scan)


def train(folder, pipeline, volumes):
    eyes = [generate_eye(seed, bscans=3, ascans=1024, bscan_um=1500.0) for seed in range(volumes)]
    nine = octframe.BOUNDARIES[:9]
    examples = [
        octframe.Example(eye.scan, eye.truth.only(nine), str(n), str(n)) for n, eye in enumerate(eyes)
    ]
    start = time.perf_counter()
    model = octframe.train(pipeline, examples)
    seconds = time.perf_counter() - start
    octframe.save_model(model, folder / "model")
    return seconds, peak_mb()


def timed(method, spent):
    @wraps(method)
    def wrapper(*arguments):
        start = time.perf_counter()
        answer = method(*arguments)
        spent[method.__name__] += time.perf_counter() - start
        return answer

    return wrapper


def segment(folder):
    """Seconds on all cores, then seconds per stage on one core, where stages cannot overlap."""
    model, scan = octframe.load_model(folder / "model"), octframe.read_scan(folder / "scan.vol")
    octframe.segment(scan.take([0]), model)  # compiles and imports
    start = time.perf_counter()
    octframe.segment(scan, model)
    together, spent = time.perf_counter() - start, Counter()
    for name in STAGES:
        setattr(Step, name, timed(getattr(Step, name), spent))
    start = time.perf_counter()
    with octframe.limit_threads(1):
        octframe.segment(scan, model)
    return together, time.perf_counter() - start, spent, peak_mb()


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bscans", type=int, default=49)
    parser.add_argument("--volumes", type=int, default=5)
    parser.add_argument("--pipeline", default="lang2013")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(generate, folder, options.bscans)
        training, training_mb = apart(train, folder, options.pipeline, options.volumes)
        together, alone, spent, segmenting_mb = apart(segment, folder)
    cores = octframe.thread_count()
    print(f"{options.pipeline}: {options.bscans} x 496 x 1024, trained on {3 * options.volumes} B-scans")
    print(f"{'':44}{'seconds':>8}{'paper':>8}")
    for label, seconds, paper in (
        (f"Classifier training, {cores} cores", training, 90),
        *((f"{label}, 1 core", spent[stage], paper) for stage, (label, paper) in STAGES.items()),
        ("Complete segmentation, 1 core", alone, 117),
        (f"Complete segmentation, {cores} cores", together, 117),
    ):
        print(f"{label:44}{seconds:8.1f}{paper:8}")
    print(f"Peak memory: {training_mb:.0f} MB training, {segmenting_mb:.0f} MB segmenting (limit {LIMIT_MB})")
    sys.exit(max(training_mb, segmenting_mb) > LIMIT_MB)


if __name__ == "__main__":
    main()
