"""Trains one step under the CSVs of `shardgen pipeline`: run_in_torch.py SHARDGEN

Each schedule runs in torch.distributed.pipelining, on CPU processes under Gloo, and every gradient
must match that of the model run whole. It needs PyTorch, so the other tests do not run it.
"""

import copy
import json
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.pipelining import PipelineStage
from torch.distributed.pipelining.schedules import _PipelineScheduleRuntime

RANKS, MICROBATCHES, LAYERS, WIDTH, VOCABULARY = 3, 7, 10, 8, 11
PROBLEM = [
    f"--ranks={RANKS}",
    f"--microbatches={MICROBATCHES}",
    f"--layers={LAYERS}",
    "--layer=100,110,90",
    "--embedding=5,0,10",
    "--head=150,150,140",
    "--delay=3",
]
VARIANTS = [
    [],
    ["--limit=6"],
    ["--limit=10"],
    ["--limit=10", "--chunks=2"],
    ["--limit=8", "--full-backward"],
    ["--schedule=gpipe"],
    ["--schedule=1f1b"],
    ["--schedule=1f1b", "--chunks=3"],
]


def loss_fn(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return nn.functional.cross_entropy(logits, target)


def check(rank: int, stages: list[dict[str, int]], csv: Path) -> None:
    torch.manual_seed(0)
    layers = [nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.Tanh()) for _ in range(LAYERS)]
    whole = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers, nn.Linear(WIDTH, VOCABULARY)).double()
    model = copy.deepcopy(whole)
    tokens, target = torch.randint(VOCABULARY, (2, 4 * MICROBATCHES))
    loss_fn(whole(tokens), target).backward()

    own, parts, first = [], [], 0
    for index, stage in enumerate(stages):
        end = first + stage["layers"] + (index == 0) + (index == len(stages) - 1)
        if stage["rank"] == rank:
            own.append(PipelineStage(model[first:end], index, len(stages), torch.device("cpu")))
            parts.append(slice(first, end))
        first = end
    schedule = _PipelineScheduleRuntime(own, MICROBATCHES, loss_fn=loss_fn)
    schedule._load_csv(str(csv))
    schedule.step(*([tokens] if own[0].is_first else []), target=target if own[-1].is_last else None)
    for part in parts:
        for found, expected in zip(model[part].parameters(), whole[part].parameters(), strict=True):
            assert expected.grad.abs().max() > 1e-6
            torch.testing.assert_close(found.grad, expected.grad, rtol=1e-9, atol=1e-12)


def run_rank(rank: int, folder: Path) -> None:
    torch.set_num_threads(1)
    store = dist.FileStore(str(folder / "store"), RANKS)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=RANKS, timeout=timedelta(seconds=120))
    for index, variant in enumerate(VARIANTS):
        stages = json.loads((folder / f"{index}.json").read_text())["stages"]
        check(rank, stages, folder / f"{index}.csv")
        dist.barrier()
        if rank == 0:
            print("gradients match:", *variant, "|", *(f"{s['rank']}:{s['layers']}" for s in stages))
    dist.destroy_process_group()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        for index, variant in enumerate(VARIANTS):
            for form in ("json", "csv"):
                command = [sys.argv[1], "pipeline", *PROBLEM, *variant, f"--format={form}"]
                Path(name, f"{index}.{form}").write_bytes(subprocess.check_output(command))
        torch.multiprocessing.spawn(run_rank, (Path(name),), nprocs=RANKS)


if __name__ == "__main__":
    main()
