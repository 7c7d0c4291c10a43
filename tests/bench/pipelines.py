"""Compares `shardgen pipeline`'s search with its fixed schedules: pipelines.py SHARDGEN"""

import json
import subprocess
import sys

from measure import measure, print_heading, print_row

# In the proportions of Llama-3 405B, whose head is about two thirds of a layer.
MODEL = ["--layers=126", "--layer=1000,1100,900", "--embedding=20,0,40", "--head=650,650,650", "--delay=50"]
SIZES = [(16, 32, 80), (16, 32, 126), (16, 32, 252), (16, 1024, 126), (16, 65536, 126), (64, 256, 126)]


def over_bound(*command: str) -> float | None:
    """None if it does not fit."""
    done = subprocess.run([*command, "--format=json"], capture_output=True)
    if done.returncode == 1:
        return None
    done.check_returncode()
    head = json.loads(done.stdout[: done.stdout.index(b', "peaks"')] + b"}")
    return float(head["makespan"] / head["bound"])


def main() -> None:
    columns = ["Ranks", "Micro-batches", "Limit", "1F1B", "Interleaved", "`auto`", "Its search"]
    print_heading("Makespan over the lower bound", columns)
    for ranks, microbatches, limit in SIZES:
        sizes = [f"--ranks={ranks}", f"--microbatches={microbatches}", f"--limit={limit}"]
        command = [sys.argv[1], "pipeline", *MODEL, *sizes]
        chunks = [n for n in (2, 4, 8) if n * ranks <= 128 and n * ranks * microbatches <= 2**20]
        fixed = [over_bound(*command, "--schedule=1f1b", f"--chunks={n}") for n in (1, *chunks)]
        ratios = [fixed[0], min(filter(None, fixed[1:]), default=None), over_bound(*command)]
        cells = [f"{ratio:.3f}" if ratio else "-" for ratio in ratios]
        print_row(ranks, f"{microbatches:,}", limit, *cells, measure(*command))


if __name__ == "__main__":
    main()
