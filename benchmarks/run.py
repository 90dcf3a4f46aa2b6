"""Time bcgplvm beside its peers: `python benchmarks/run.py [GROUP ...]`.

Prints each comparison, and records it in results.json for the manual's page on speed.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import numpy  # noqa: F401 (loads the BLAS that is reported)
from threadpoolctl import threadpool_info

HERE = Path(__file__).parent
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
Report = dict[str, Any]
# The work, the peer's name, our report and the peer's.
Comparisons = Iterator[tuple[str, str, Report, Report]]


def once(job: str, threads: int, **arguments: Any) -> Report:
    """Run a job in a new process. `whole` is the time from its launch to its exit."""
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
    command = [sys.executable, str(HERE / "jobs.py"), job, json.dumps(arguments)]
    start = perf_counter()
    output = subprocess.check_output(command, env=os.environ | limits, text=True)
    return json.loads(output.splitlines()[-1]) | {
        "threads": threads,
        "whole": perf_counter() - start,
    }


def fastest(reports: list[Report]) -> Report:
    return min(reports, key=lambda report: median(report["seconds"]))


def best(job: str, **arguments: Any) -> Report:
    """A job at its better thread setting: one, or every core."""
    return fastest([once(job, threads, **arguments) for threads in {1, CORES}])


def gradients() -> Comparisons:
    for data, rows in ("stick", "stick man"), ("oil", "1,000 rows"), ("vowels", "2,700 rows"):
        work, ours = f"Gradient, exact, {rows}", best("our_gradient", data=data)
        yield work, "GPy", ours, best("gpy_gradient", data=data)
        if data != "stick":
            yield work, "potrf + potri", ours, best("lapack_inverse", data=data)
    for inducing in 100, 200:
        model = {"data": "vowels", "inducing": inducing}
        vfe, fitc = (
            best("our_gradient", **model),
            best("our_gradient", approximation="fitc", **model),
        )
        yield (
            f"Gradient, VFE, 2,700 rows, {inducing} inducing",
            "GPy",
            vfe,
            best("gpy_gradient", **model),
        )
        yield f"Gradient, FITC, 2,700 rows, {inducing} inducing", "our VFE", fitc, vfe
    wide = {"data": "200x20000"}
    yield (
        "Gradient, exact, 200 × 20,000",
        "GPy",
        best("our_gradient", **wide),
        best("gpy_gradient", **wide),
    )


def parts() -> Comparisons:
    model = {"data": "vowels", "inducing": 100}
    free = best("our_gradient", **model)
    for kernel in "matern32", "matern52", "linear", "rbf+bias", "rbf*linear":
        yield (
            f"Gradient, VFE, {kernel} kernel",
            "our RBF",
            best("our_gradient", kernel=kernel, **model),
            free,
        )
    for mapping in "landmark", "linear", "mlp", "kernel":
        ours = best("our_gradient", data="vowels", n_inducing=100, mapping=mapping)
        yield f"Gradient, VFE, {mapping} mapping", "no mapping", ours, free


def races() -> Comparisons:
    for work, data, model in (
        ("back-constrained oil flow", "oil", {"gamma": 0.1}),
        ("sparse vowels", "vowels", {"inducing": 100}),
    ):
        # These runs take minutes, so one gradient decides the peer's thread setting.
        threads = best("gpy_gradient", data=data, inducing=model.get("inducing", 0))["threads"]
        peer = once("gpy_optimise", threads, data=data, **model)
        yield (
            f"Reaching GPy's optimum, {work}",
            "GPy",
            best("our_race", data=data, peer=peer, **model),
            peer,
        )
    ours, peer = (best("search", data="oil", method=method) for method in ("ours", "gpy"))
    yield "GPLVM.transform, 200 rows", "GPy", ours, peer


def bayesian() -> Comparisons:
    for data, rows in ("vowels", "2,700 rows"), ("oil", "1,000 rows"):
        ours, peer = best("our_bound", data=data), best("gpy_bound", data=data)
        yield f"Bayesian gradient, {rows}", "GPy", ours, peer
    threads = peer["threads"]
    peer = once("gpy_bayesian_fit", threads, data="oil")
    ours = best("our_bayesian_race", data="oil", peer=peer)
    yield "Reaching GPy's Bayesian bound, oil flow", "GPy", ours, peer
    yield "Default Bayesian fit, oil flow", "GPy", best("our_bayesian_fit", data="oil"), peer
    peer = once("bayesian_placing", threads, method="gpy")
    yield "Bayesian transform, 1,000 rows", "GPy", best("bayesian_placing", method="ours"), peer
    many, few = (
        once("our_bound", CORES, data=f"{n}x24", mapping="auto") for n in (200_000, 20_000)
    )
    yield "Bayesian gradient, 200,000 rows", "20,000 rows", many, few


def defaults() -> Comparisons:
    def whole_process(method: str) -> Report:
        first = best("embed", data="vowels", method=method)
        again = [once("embed", first["threads"], data="vowels", method=method) for _ in range(2)]
        return first | {"seconds": [report["whole"] for report in (first, *again)]}

    work, ours = "Default fit, vowels, whole process", whole_process("ours")
    yield work, "UMAP", ours, whole_process("umap")
    yield work, "t-SNE", ours, whole_process("tsne")
    gappy, complete = (best("embed", data="vowels", method="ours", gaps=gaps) for gaps in (0.1, 0))
    yield "Default fit, vowels, 10% missing", "complete", gappy, complete
    ours, peer = (best("fit", data="200x20000", method=method) for method in ("ours", "umap"))
    yield "Default fit, 200 × 20,000", "UMAP", ours, peer
    ours, peer = best("our_round_trip", data="oil"), best("gpytorch_round_trip", data="oil")
    yield "Fit and held-out round trip, oil flow", "GPyTorch", ours, peer


def imputation() -> Comparisons:
    for data, rows in ("oil", "complete"), ("oil", "gappy"), ("vowels", "complete"):
        job = {"data": data, "in_training": rows == "gappy"}
        ours, peer = (best("impute", method=method, **job) for method in ("ours", "forest"))
        yield f"Fit to {rows} rows and impute, {data}", "iterated forest", ours, peer


def new_rows() -> Comparisons:
    sides = [
        [once("apply", t, data="vowels", method=m) for t in {1, CORES}] for m in ("ours", "umap")
    ]
    for name in "transform", "inverse_transform":
        for count, rows in (1, "1 row"), (10_000, "10,000 rows"):
            ours, peer = (
                fastest(
                    [
                        {"seconds": r[f"{name} {count}"], "MB": r["MB"], "threads": r["threads"]}
                        for r in side
                    ]
                )
                for side in sides
            )
            yield f"{name}, {rows}", "UMAP", ours, peer


def scale() -> Comparisons:
    for n_rows in 1000, 10_000, 100_000:
        data, work = f"{n_rows}x24", f"Default fit, {n_rows:,} × 24"
        one, every = (once("fit", threads, data=data, method="ours") for threads in (1, CORES))
        yield work, "UMAP", fastest([one, every]), best("fit", data=data, method="umap")
    yield f"{work}, on {CORES} cores", "one core", every, one


def large_maps() -> Comparisons:
    ours, peer = (once("large_map", CORES, method=method) for method in ("ours", "opentsne"))
    yield "Default fit, Fashion-MNIST, 60,000 × 50", "openTSNE", ours, peer
    million = once("rare_groups", CORES, n_rows=1_000_000, size=100)
    fewer = once("rare_groups", CORES, n_rows=100_000, size=20)
    yield "Default fit, groups of 100 in 1,000,000 × 24", "20 in 100,000", million, fewer


def uses() -> Comparisons:
    small, large = (once("uses", CORES, data=f"{n}x24")["uses"] for n in (1000, 30_000))
    for name in small:
        yield (
            f"{name}, 30,000 rows",
            "1,000 rows",
            {"seconds": large[name]},
            {"seconds": small[name]},
        )


def sequences() -> Comparisons:
    small, large = (once("in_time", CORES, n_frames=n)["uses"] for n in (3000, 30_000))
    for name in small:
        yield f"{name}, 30,000 frames", "3,000 frames", large[name], small[name]


def command_line() -> Comparisons:
    def launches(*command: str) -> Report:
        seconds = []
        for _ in range(7):
            start = perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds.append(perf_counter() - start)
        return {"seconds": seconds}

    ours = launches(str(Path(sys.executable).with_name("bcgplvm")), "--help")
    yield "bcgplvm --help", "bare Python", ours, launches(sys.executable, "-c", "")


GROUPS = {g.__name__: g for g in (gradients, parts, races, bayesian, defaults, imputation)}
GROUPS |= {g.__name__: g for g in (new_rows, scale, large_maps, uses, sequences, command_line)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--results", type=Path, default=HERE / "results.json")
    options = parser.parse_args()
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    packages = "numpy", "scipy", "scikit-learn", "GPy", "gpytorch", "openTSNE", "umap-learn"
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    kernel = threadpool_info()[0].get("architecture", platform.machine())
    results["machine"] = (
        f"{CORES} cores, BLAS kernel {kernel}, Python {platform.python_version()}, {versions}"
    )
    for group in options.groups or GROUPS:
        results[group] = []
        for work, name, ours, peer in GROUPS[group]():
            ours_s, peer_s = median(ours["seconds"]), median(peer["seconds"])
            print(
                f"{work}: {ours_s:.3g} s, {name} {peer_s:.3g} s: {peer_s / ours_s:.2f}×", flush=True
            )
            results[group].append({"work": work, "against": name, "ours": ours, "peer": peer})
        rounded = json.loads(
            json.dumps(results), parse_float=lambda text: float(f"{float(text):.6g}")
        )
        options.results.write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    main()
