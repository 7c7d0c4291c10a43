"""Compares XLA's traffic with and without a generated JAX module: steering.py SHARDGEN PEER PLAN...

PEER is a script that, run as `PEER cost PLAN [--module FILE]`, plans the same file with XLA and prints
JSON with `comm_bytes`. Each plan has its layers in the dim `L`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from measure import print_heading, print_row

LAYERS = ["-D", "L=3"]


def main(program: str, peer: str, plans: list[str]) -> None:
    def run(*command: str | Path) -> str:
        return subprocess.run([*command, *LAYERS], capture_output=True, check=True, text=True).stdout

    print_heading("Steering XLA", ["Workload", "XLA alone", "Steered", "Ratio", "The plan for C"])
    ratios = []
    for plan in plans:
        with tempfile.TemporaryDirectory() as out:
            run(program, "generate", plan, "--target=jax", "-o", out)
            alone, steered = (
                json.loads(run(sys.executable, "-B", peer, "cost", plan, *options))["comm_bytes"]
                for options in ([], ["--module", *map(str, Path(out).glob("*.py"))])
            )
        own = json.loads(run(program, "plan", plan, "--format=json"))["totals"]["comm_bytes"]
        ratios.append(steered / alone)
        sizes = [f"{size / 1e9:.2f} GB" for size in (alone, steered, own)]
        print_row(f"`{Path(plan).stem}`", *sizes[:2], f"{ratios[-1]:.2f}", sizes[2])
    print_row("Geometric mean", "", "", f"{geometric_mean(ratios):.2f}", "")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
