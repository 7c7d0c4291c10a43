"""Runs a command several times, and prints tables of the results."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1e3:,.1f} ms, {self.megabytes:,.0f} MB"


def measure(*command: str | Path, cwd: Path | None = None, fresh: Path | None = None) -> Measure:
    """The quickest of up to 20 whole runs, and the peak memory of another.

    `fresh` is a folder to empty before each, so that every run writes its files.
    """

    def run(*prefix: str) -> float:
        for old in fresh.glob("*") if fresh else ():
            old.unlink()
        start = time.perf_counter()
        done = subprocess.run([*prefix, *command], cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - start
        if done.returncode not in (0, 1):
            raise RuntimeError(f"{command} failed: {done.stderr.decode()}")
        return seconds

    times = [run()]
    while len(times) < 20 and sum(times) < 2:
        times.append(run())
    with tempfile.NamedTemporaryFile("r") as report:
        run("/usr/bin/time", "--quiet", "--format=%M", f"--output={report.name}")
        return Measure(min(times), int(report.read()) * 1024 / 1e6)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(title: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")
