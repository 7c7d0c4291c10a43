"""Runs the benchmarks and prints their tables as Markdown."""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def commands(build: Path, peer: Path | None, plans: list[Path]) -> dict[str, list[str | Path]]:
    python: list[str | Path] = [sys.executable, "-B"]
    program = build / "shardgen"
    known: dict[str, list[str | Path]] = {
        "commands": [*python, HERE / "commands.py", program],
        "jobs": [*python, HERE / "jobs.py", program],
        "search": [build / "tests/bench/search/bench_optimality", "1000", "50000"],
        "pipelines": [*python, HERE / "pipelines.py", program],
        "start-up": [build / "tests/bench/start_up/bench_start_up"],
        "calls": [build / "bench_calls"],
        "moves": [*python, HERE / "runtime/compare.py", build / "bench_moves"],
        "import": [*python, HERE / "importing.py", program],
        "python": [*python, HERE / "from_python.py"],
        "loading": [build / "tests/bench/loading/bench_loading"],
        "saving": [build / "tests/bench/loading/bench_saving"],
    }
    if peer:
        known["xla"] = [*python, HERE / "against_xla.py", program, peer, *plans]
        known["steering"] = [*python, HERE / "steering.py", program, peer, *plans]
    return known


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(commands(Path(), Path(), [])))
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peer", type=Path, help="the script that times XLA: see against_xla.py")
    parser.add_argument("--plans", type=Path, nargs="+", default=[], help="the plans to time beside XLA")
    args = parser.parse_args()
    known = commands(args.build, args.peer, args.plans)
    if unknown := set(args.names) - set(known):
        parser.error(f"cannot run {', '.join(unknown)}; xla and steering need --peer and --plans")
    for name in args.names or known:
        print(f"\n# {name}\n", flush=True)
        subprocess.run(known[name], check=True)


if __name__ == "__main__":
    main()
