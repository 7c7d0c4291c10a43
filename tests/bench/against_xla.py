"""Times `shardgen generate` beside XLA's sharding passes: against_xla.py SHARDGEN PEER PLAN...

PEER is a script that, run as `PEER time PLAN`, plans the same file with XLA and prints JSON with
`passes_seconds`: the time in Shardy and the SPMD partitioner alone.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import measure, print_heading, print_row


def main(program: str, peer: str, plans: list[str]) -> None:
    print_heading("Against XLA", ["Plan", "XLA's two passes", "`shardgen generate`", "Ratio"])
    for plan in plans:
        printed = subprocess.run([sys.executable, "-B", peer, "time", plan], capture_output=True, check=True)
        theirs = json.loads(printed.stdout)["passes_seconds"]
        with tempfile.TemporaryDirectory() as out:
            ours = measure(program, "generate", plan, "-o", out, fresh=Path(out))
        print_row(f"`{Path(plan).stem}`", f"{theirs * 1e3:,.0f} ms", ours, f"{theirs / ours.seconds:.1f}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
