"""Print a table of our times beside the fastest peer's."""

import argparse
from statistics import geometric_mean

from threadpoolctl import threadpool_info

from benchmarks import cluster, commands, faces, fits, gpu, kernel, pca, routes, supervised, uses  # noqa: F401
from benchmarks.harness import JOBS, peak_bytes, run


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose name has one of these")
    parser.add_argument("--suite", choices=sorted({job.suite for job in JOBS}), default="targets")
    parser.add_argument("--faces", help="the CroppedYale folder; without it the faces are synthetic")
    parser.add_argument(
        "--mnist", help="an npz file of digits, X and y; without it, scikit-learn's small ones"
    )
    options = parser.parse_args()
    is_thorough = options.suite == "targets"

    for pool in [pool for pool in threadpool_info() if pool["user_api"] == "blas"]:
        print(pool["internal_api"], pool["version"], pool.get("architecture"), pool["num_threads"], "threads")
    columns = ["Job", "Peer", "Ours", "Theirs", "Ratio", "Our error", "Their error"]
    columns += ["Target", "Our memory"] * is_thorough
    print("\n|", " | ".join(columns), "|\n|---|---|" + "--:|" * (len(columns) - 2))
    ratios = []
    for job in JOBS:
        if job.suite == options.suite and any(
            word.lower() in job.name.lower() for word in options.words or [""]
        ):
            race = job.build(options)
            (ours, theirs), errors = run(race, 15 if is_thorough else 8)
            ratios.append((theirs / ours, job.name))
            cells = [
                job.name,
                race.peer_name or job.peer,
                duration(ours),
                duration(theirs),
                f"{theirs / ours:.2f}x",
            ]
            cells += [f"{error:.0e}".replace("nan", "") for error in errors]
            if is_thorough:
                cells += [f"{job.target:g}x", f"{peak_bytes(race.ours) / 1e6:.0f} MB"]
            print("|", " | ".join(cells), "|", flush=True)
    mean = geometric_mean(ratio for ratio, _ in ratios)
    print(f"\nGeometric mean of {len(ratios)} ratios: {mean:.2f}x. The worst:")
    for ratio, name in sorted(ratios)[:10]:
        print(f"  {ratio:.2f}x  {name}")


if __name__ == "__main__":
    main()
