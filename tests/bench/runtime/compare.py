"""Moves on two ranks, against bare MPI calls and against PyTorch's DTensor on CPU.

Each time is the best of several rounds. Usage: python compare.py BUILD/bench_moves
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import geometric_mean

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.multiprocessing.spawn import spawn

PLACEMENTS: dict[str, Placement] = {
    "R": Replicate(),
    "P": Partial(),
    "S0": Shard(0),
    "S1": Shard(1),
}
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}


def size_text(size: int) -> str:
    return f"{round(size / 2**20)} MB" if size >= 2**20 else f"{size >> 10} KB"


def print_table(title: str, ratios: dict[str, dict[str, float]]) -> list[float]:
    """Prints Markdown, and returns all the ratios."""
    columns = list(next(iter(ratios.values())))
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name, row in ratios.items():
        print(f"| {name} | {' | '.join(f'{ratio:.2f}' for ratio in row.values())} |")
    return [ratio for row in ratios.values() for ratio in row.values()]


def report_collectives(lines: list[list[str]]) -> None:
    ratios: dict[str, dict[str, float]] = {}
    for name, size, ours, bare in lines:
        ratios.setdefault(name, {})[size_text(int(size))] = float(ours) / float(bare)
    values = print_table("time / bare MPI's", ratios)
    print(f"\nworst {max(values):.2f}, geometric mean {geometric_mean(values):.2f}", flush=True)


def time_dtensor(mesh: DeviceMesh, old: Placement, new: Placement, rows: int, cols: int) -> float:
    local = torch.rand(rows, cols)
    if isinstance(old, Shard):
        local = local.chunk(2, old.dim)[dist.get_rank()].contiguous()
    tensor = DTensor.from_local(local, mesh, [old], shape=torch.Size([rows, cols]), stride=(cols, 1))
    calls = max(1, 2**20 // (4 * rows * cols))
    rounds = []
    for _ in range(5):
        dist.barrier()
        start = time.perf_counter()
        for _ in range(calls):
            tensor.redistribute(mesh, [new]).to_local()
        seconds = torch.tensor((time.perf_counter() - start) / calls)
        dist.all_reduce(seconds, dist.ReduceOp.MAX)
        rounds.append(float(seconds))
    return min(rounds)


def report_redistributions(rank: int, folder: str, lines: list[list[str]]) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    ratios: dict[str, dict[str, float]] = {}
    for old, new, rows, cols, ours in lines:
        theirs = time_dtensor(mesh, PLACEMENTS[old], PLACEMENTS[new], int(rows), int(cols))
        size = size_text(4 * int(rows) * int(cols)) + (", uneven" if int(rows) % 2 else "")
        ratios.setdefault(f"{old} to {new}", {})[size] = theirs / float(ours)
    if rank == 0:
        values = print_table(f"DTensor's time / ours (PyTorch {torch.__version__})", ratios)
        print(f"\nworst {min(values):.2f}, geometric mean {geometric_mean(values):.2f}")
    dist.destroy_process_group()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    command = ["mpirun", "-n", "2", sys.argv[1]]
    output = subprocess.check_output(command, env=MPI_SETTINGS | dict(os.environ), text=True)
    lines = [line.split() for line in output.splitlines()]
    report_collectives([line[1:] for line in lines if line[0] == "collective"])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        cases = [line[1:] for line in lines if line[0] == "redistribution"]
        spawn(report_redistributions, (folder, cases), nprocs=2)


if __name__ == "__main__":
    main()
