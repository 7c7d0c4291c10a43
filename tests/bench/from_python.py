"""Times a model's way from Python to a training step, and `verify` on it: from_python.py

Needs the shardgen package, torch and transformers, and downloads nothing.
"""

import time
from collections.abc import Callable
from typing import TypeVar

import torch
from measure import print_heading, print_row
from transformers import AutoConfig, AutoModelForCausalLM

import shardgen

Result = TypeVar("Result")
SIZES = {"hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8, "vocab_size": 4096}


def timed(work: Callable[[], Result], runs: int = 1) -> tuple[float, Result]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_model(layers: int) -> dict[str, float]:
    config = AutoConfig.for_model("llama", use_cache=False, num_hidden_layers=layers, **SIZES)
    model = AutoModelForCausalLM.from_config(config).train()
    ids = torch.randint(4096, (2, 64))
    batch = {"input_ids": ids, "labels": ids.clone()}

    def planned(mesh: dict[str, int]) -> shardgen.Plan:
        return shardgen.plan(model, batch, mesh, target="torch", outputs=["output.0"], backward="output.0")

    seconds = {"`torch.export.export`": timed(lambda: torch.export.export(model, (), batch), 2)[0]}
    seconds["`shardgen.plan` on 2 × 4, with its export"], plan = timed(lambda: planned({"dp": 2, "tp": 4}))
    seconds["`module()`"] = timed(plan.module)[0]
    forward = shardgen.plan(model, ids[:, :16], {"tp": 2}, outputs=["output.0"])
    seconds["`verify()` of the forward pass on 2 ranks"] = timed(forward.verify)[0]
    seconds["The model's own two passes"] = timed(lambda: model(**batch).loss.backward(), 5)[0]
    module = planned({"dp": 1}).module()
    mesh = module.make_mesh("cpu")
    seconds["`parallelize` on one rank"], sharded = timed(lambda: module.parallelize(model, mesh))
    model.zero_grad()
    seconds["`step` on one rank"] = timed(lambda: module.step(sharded, mesh, [batch]), 5)[0]
    return seconds


def main() -> None:
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    usual, larger = time_model(4), time_model(40)
    print_heading("From Python", ["Call", "4 layers", "40 layers"])
    for call in usual:
        print_row(call, f"{usual[call]:.2f} s", f"{larger[call]:.2f} s")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
