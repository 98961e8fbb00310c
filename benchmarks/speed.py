"""Time kriglet beside the installed peers, check that the answers agree, and print the ratios.

    python benchmarks/speed.py [WORKLOAD ...] [--heaton FOLDER]

gstat is run through the Rscript on PATH, or the one named by RSCRIPT. Peers that are not installed are passed over.
"""

import argparse
import os
import sys
import warnings

# These pin BLAS to an older processor's code, which slows every program unevenly.
for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(setting, None)


def main():
    from peers import Unavailable, timed
    from workloads import WORKLOADS

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"any of {' '.join(WORKLOADS)}; by default all")
    parser.add_argument("--heaton", help="the folder that holds AllSatelliteTemps.RData, for workload I")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    agreed = True
    for name in [name.upper() for name in options.names] or WORKLOADS:
        try:
            workload = WORKLOADS[name](options)
        except Unavailable as reason:
            print(f"{name}. skipped: {reason}")
            continue
        seconds, answer = timed(workload.ours, workload.warm_up)
        print(f"{name}. {workload.title}\n   {'kriglet':<10}{seconds:9.4f} s", flush=True)
        times = []
        for peer, run in workload.peers.items():
            try:
                theirs, expected = run()
            except (ImportError, Unavailable) as reason:
                print(f"   {peer:<10} not run: {reason}")
                continue
            agrees, remark = workload.check(answer, expected)
            agreed &= agrees
            times.append(theirs)
            print(f"   {peer:<10}{theirs:9.4f} s {theirs / seconds:7.1f}x   {remark}{'' if agrees else '  DISAGREES'}")
        if times:
            ratio = min(times) / seconds
            verdict = "met" if ratio >= workload.target else "MISSED"
            print(f"   {ratio:.1f}x the fastest peer; target {workload.target:g}x: {verdict}", flush=True)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
