"""Time pywarp beside its peers and beside the memory floor, in one process.

pywarp's result is checked before it is timed. `lead` is the fastest peer's time over pywarp's.
`floor` is one streaming read of the input plus one fill of a fresh output: an estimate of the
limit, not a bound. A workload holds when its lead reaches the bar, or when pywarp is near the floor
and behind no peer. The exit status is 1 if any falls short.
"""

import argparse
import json
import statistics
import sys

import numpy as np

import pywarp

from . import timing, workloads

NEAR_FLOOR = 1.25
GROUPS = {
    "everyday calls": ("everyday/",),
    "large jobs": ("core/", "resize/", "warp/"),
    "registration's steps": ("deform/",),
    "holes, labels and footprints": ("missing/",),
    "SciPy's calls": ("ndimage/",),
}


def check(name: str, load: workloads.Workload) -> None:
    results = [r if isinstance(r, tuple) else (r,) for r in (load.ours(pywarp), load.expected())]
    for pair in zip(*results, strict=False):
        got, want = (np.asarray(array, np.float64) for array in pair)
        error = np.sqrt(np.nansum((got - want) ** 2) / np.nansum(want**2))
        if np.mean(np.isnan(got) != np.isnan(want)) > 1e-4 or not error <= load.tolerance:
            sys.exit(f"{name} is wrong: relative error {error:.1e}, or NaN in other places")


def race(name: str, load: workloads.Workload) -> dict:
    check(name, load)
    times = timing.interleaved(
        {**load.peers, "floor": load.floor, "pywarp": lambda: load.ours(pywarp)}
    )
    floor, ours = times.pop("floor"), times.pop("pywarp")
    peer = min(times, key=times.__getitem__)
    lead = times[peer] / ours
    holds = lead >= load.bar or (lead >= 1 and ours <= NEAR_FLOOR * floor)
    print(
        f"| {name} | {ours * 1e3:.3g} | {peer} | {times[peer] * 1e3:.3g} | {floor * 1e3:.3g} "
        f"| {lead:.2f} | {load.bar:g}{'' if holds else ' SHORT'} |",
        flush=True,
    )
    return {"name": name, "holds": holds, "lead": lead, "peer": peer}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""], help="of the workloads to run")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every spatial length")
    parser.add_argument("--json", help="where to write the rows")
    args = parser.parse_args()
    names = sorted(name for name in workloads.ALL if name.startswith(tuple(args.prefixes)))
    if not names:
        parser.error("no workload has that prefix")
    timing.keep_freed_memory()
    workloads.use_threads(args.threads)
    workloads.use_scale(args.scale)
    pywarp.set_num_threads(args.threads)
    pywarp.show_config()
    print("\n| workload | pywarp, ms | fastest peer | its ms | floor, ms | lead | bar |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: |")
    rows = [race(name, workloads.ALL[name]()) for name in names]
    if args.json:
        with open(args.json, "w") as file:
            json.dump(rows, file, indent=1)
    print()
    for title, prefixes in GROUPS.items():
        if own := [row for row in rows if row["name"].startswith(prefixes)]:
            leads, held = [row["lead"] for row in own], sum(row["holds"] for row in own)
            mean, least = statistics.geometric_mean(leads), min(leads)
            print(f"{title}: {held}/{len(own)} hold; mean lead {mean:.2f}x, least {least:.2f}x")
    return int(not all(row["holds"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
