"""Time bcgplvm beside its peers: `python benchmarks/run.py [GROUP ...]`.

Prints each comparison. A run of every group also writes results.json, which the manual shows.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from itertools import chain
from math import inf
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy  # noqa: F401 (loads the BLAS that is reported)
from threadpoolctl import threadpool_info
from timing import Report

HERE = Path(__file__).parent
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
PACKAGES = "numpy", "scipy", "scikit-learn", "GPy", "gpytorch", "openTSNE", "pacmap", "umap-learn"
SHORTFALL = 0.01  # nats for each cell: a race ends this far below the lower of the two optima
# The work, what it is set against, our report and the other's.
Comparisons = Iterator[tuple[str, str, Report, Report]]


def once(job: str, threads: int = CORES, /, **arguments: Any) -> Report:
    """Run a job in a new process."""
    pools = "OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"
    limits = {f"{name}_NUM_THREADS": str(threads) for name in pools}
    command = [sys.executable, str(HERE / "job.py"), job, json.dumps(arguments)]
    output = subprocess.check_output(command, env=os.environ | limits, text=True)
    return json.loads(output.splitlines()[-1]) | {"threads": threads}


def fastest(*reports: Report) -> Report:
    return min(reports, key=lambda report: median(report["seconds"]))


def best(job: str, **arguments: Any) -> Report:
    """A job at its better thread setting: one, or every core."""
    return fastest(*(once(job, threads, **arguments) for threads in {1, CORES}))


def _map(side: str, folder: str, threads: int) -> Report:
    launched = time.time()
    report = once("maps.fit", threads, side=side, folder=folder, threads=threads)
    report["whole"] = [report.pop("mapped") - launched]
    return report


def _maps(side: str, folder: str, settings: set[int]) -> Report:
    """A side's fits at the best of these thread `settings`: three, unless they are slow."""
    if side == "UMAP" or (side == "PaCMAP" and len(settings) > 1):  # UMAP's code varies by shape
        _map(side, folder, CORES)  # fills Numba's cache on disk
    runs = [fastest(*(_map(side, folder, threads) for threads in settings))]
    while len(runs) < 3 and runs[0]["whole"][0] < 12:
        runs.append(_map(side, folder, runs[0]["threads"]))
    pooled = {name: [run[name] for run in runs] for name in runs[0]}
    return {n: [*chain(*v)] if isinstance(v[0], list) else median(v) for n, v in pooled.items()}


def maps() -> Comparisons:
    def timing(report: Report, name: str, *quality: str) -> Report:
        return {"seconds": report[name]} | {key: report[key] for key in quality}

    settings = {side: {1, CORES} for side in ("ours", "UMAP", "PaCMAP", "openTSNE")}
    shapes = "200 × 20,000", "10,000 × 50", "60,000 × 50", "60,000 × 784"
    for data in "stick man", "vowels", *shapes:
        with TemporaryDirectory() as folder:
            once("maps.export", data=data, folder=folder)
            sides = {side: _maps(side, folder, settings[side]) for side in settings}
            quick = once("maps.reach", folder=folder, target=sides["UMAP"]["recall"])
        if data == "10,000 × 50":  # larger tables keep the setting that wins here
            settings = {side: {int(report["threads"])} for side, report in sides.items()}
        ours = sides.pop("ours")
        for side, peer in sides.items():
            both = (timing(r, "whole", "recall", "MB", "threads") for r in (ours, peer))
            yield f"Default fit, whole process, {data}", side, *both
        umap = timing(sides["UMAP"], "seconds", "recall")
        yield f"Default fit, imports aside, {data}", "UMAP", timing(ours, "seconds", "recall"), umap
        yield f"Reaching UMAP's recall, {data}", "UMAP", timing(quick, "seconds", "recall"), umap
        yield (
            f"Calibration, {data}",
            "the fit",
            timing(ours, "calibration"),
            timing(ours, "seconds"),
        )
    ours = once("maps.round_trip", side="ours")
    for side in "UMAP", "openTSNE":
        peer = once("maps.round_trip", side=side)
        yield "transform, 10,000 rows on a map of 60,000 × 50", side, ours, peer


def likelihoods() -> Comparisons:
    """Each model's gradient, and for some a race."""
    models: list[tuple[str, list[str], bool, Report]] = [
        ("exact", ["GPy", "GPyTorch"], True, {"data": "stick man"}),
        ("exact", ["GPy", "GPyTorch"], False, {"data": "oil flow"}),
        ("exact", ["GPy"], False, {"data": "vowels"}),
        ("exact", ["GPy"], False, {"data": "200 × 20,000"}),
        ("kernel mapping", ["GPy"], True, {"data": "oil flow", "gamma": 0.1}),
        ("100 inducing points", ["GPy", "GPyTorch"], True, {"data": "vowels", "inducing": 100}),
        ("200 inducing points", ["GPy"], False, {"data": "vowels", "inducing": 200}),
        ("Bayesian", ["GPy"], True, {"data": "oil flow", "bayesian": True}),
        ("Bayesian", ["GPy"], False, {"data": "vowels", "bayesian": True}),
    ]
    for kind, peers, raced, model in models:
        name, sides = f"{kind}, {model['data']}", ["ours", *peers]
        steps = {side: best("likelihoods.gradient", side=side, **model) for side in sides}
        for side in peers:
            yield f"Gradient, {name}", side, steps["ours"], steps[side]
        if raced:
            runs = {
                side: [once("likelihoods.race", n, side=side, **model) for n in {1, CORES}]
                for side in sides
            }
            yield from ((f"Race, {name}", s, *_finishes(runs["ours"], runs[s])) for s in peers)
        elif name in ("exact, oil flow", "exact, vowels"):
            floor = best("likelihoods.lapack_inverse", data=model["data"])
            yield f"Gradient, {name}", "potrf + potri", steps["ours"], floor

    for work, job, arguments in (
        ("An optimiser's step, stick man", "step", {"data": "stick man"}),
        ("GPLVM.transform, 200 rows of oil flow", "search", {"data": "oil flow"}),
    ):
        yield (
            work,
            "GPy",
            *(best(f"likelihoods.{job}", side=s, **arguments) for s in ("ours", "GPy")),
        )
    both = (once("likelihoods.bayesian_placing", 1, side=side) for side in ("ours", "GPy"))
    yield "Bayesian transform, 1,000 rows of oil flow", "GPy", *both


def _finishes(*sides: list[Report]) -> Iterator[Report]:
    """When each side's quicker run first reached what both sides did, and how high it went."""

    def optimum(run: Report) -> float:
        return max(value for _, value in run["trace"])

    def finish(run: Report) -> Report:
        seconds = next((seconds for seconds, value in run["trace"] if value >= goal), inf)
        return {"seconds": [seconds], "optimum": optimum(run), "threads": run["threads"]}

    goal = min(max(map(optimum, runs)) for runs in sides) - SHORTFALL * sides[0][0]["cells"]
    return (fastest(*map(finish, runs)) for runs in sides)


def parts() -> Comparisons:
    model = {"side": "ours", "data": "vowels", "inducing": 100}
    plain = {"seconds": once("likelihoods.gradient", **model)["seconds"]}
    for name, setting in {
        "FITC": "approximation",
        "matern52": "kernel",
        "rbf+bias": "kernel",
    }.items():
        seconds = once("likelihoods.gradient", **model, **{setting: name.lower()})["seconds"]
        yield f"Gradient, {name}, vowels", "VFE and RBF", {"seconds": seconds}, plain
    for mapping in "landmark", "linear", "mlp", "kernel":
        model = {"data": "vowels", "n_inducing": 100, "init": "pca", "prior": None}
        ours = once("likelihoods.own_gradient", mapping=mapping, **model)
        yield f"Gradient, {mapping} mapping, vowels", "no mapping", ours, plain


def gaps() -> Comparisons:
    for data in "2,000 × 500", "2,000 × 2,000":
        for work, job, settings in (
            ("Default step", "likelihoods.own_gradient", {}),
            ("Step at 250 inducing points", "likelihoods.own_gradient", {"n_inducing": 250}),
            ("Default fit and calibration", "uses.fit", {}),
        ):
            both = (once(job, data=data, gaps=share, **settings) for share in (0.01, 0))
            yield f"{work}, {data}, 1% missing", "complete", *both
    for data, rows in ("oil flow", "complete"), ("oil flow", "gappy"), ("vowels", "complete"):
        job = {"data": data, "in_training": rows == "gappy"}
        both = (best("uses.impute", side=side, **job) for side in ("ours", "forest"))
        yield f"Fit to {rows} rows and impute, {data}", "iterated forest", *both


def growth() -> Comparisons:
    sizes = (1_000_000, 100), (100_000, 20)
    both = (once("maps.rare_groups", n_rows=n_rows, size=size) for n_rows, size in sizes)
    yield "Default fit and calibration, 1,000,000 × 24", "100,000", *both
    for name, times in once("uses.new_rows").items():
        if isinstance(times, dict):
            one, few, many = ({"seconds": seconds} for seconds in times.values())
            yield f"{name}, 20,000 rows", "2,000", many, few
            yield f"{name}, 1 row", "2,000", one, few
    yield (
        "Explorer page, 30,000 rows",
        "3,000",
        *(once("uses.page", n_rows=n) for n in (30_000, 3000)),
    )
    large, small = (once("uses.in_time", n_frames=n)["uses"] for n in (30_000, 3000))
    for name in small:
        yield f"{name}, 30,000 frames", "3,000", large[name], small[name]


def command_line() -> Comparisons:
    def launches(*command: Any, count: int = 7) -> Report:
        seconds = []
        for _ in range(count):
            start = time.perf_counter()
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            seconds.append(time.perf_counter() - start)
            if status:
                raise subprocess.CalledProcessError(status, command)
        return {"seconds": seconds, "MB": usage.ru_maxrss / 1000}

    program = Path(sys.executable).with_name("bcgplvm")
    yield "--help", "bare Python", launches(program, "--help"), launches(sys.executable, "-c", "")
    with TemporaryDirectory() as folder:
        once("uses.write_table", path=(table := f"{folder}/table.csv"))
        fit = program, "fit", table, "--out", f"{folder}/map", "--overwrite"
        both = launches(*fit, count=2), launches(*fit, "--quiet", count=2)
        yield "fit, 10,000 × 10, with its metrics", "without", *both


GROUPS = {group.__name__: group for group in (maps, likelihoods, parts, gaps, growth, command_line)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    named = parser.parse_args().groups
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    kernel = threadpool_info()[0].get("architecture", platform.machine())
    machine = f"{CORES} cores, BLAS kernel {kernel}, Python {platform.python_version()}, {versions}"
    results: Report = {"machine": machine}
    for group in named or GROUPS:
        results[group] = []
        for work, name, ours, peer in GROUPS[group]():
            mine, theirs = median(ours["seconds"]), median(peer["seconds"])
            print(f"{work}: {mine:.3g} s, {name} {theirs:.3g} s: {theirs / mine:.2f}×", flush=True)
            results[group].append({"work": work, "against": name, "ours": ours, "peer": peer})
    if not named:
        rounded = json.loads(json.dumps(results), parse_float=lambda x: float(f"{float(x):.6g}"))
        (HERE / "results.json").write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    main()
