"""Times `shardgen generate` on a PyTorch export, beside the time that PyTorch takes to export it.

usage: importing.py SHARDGEN

Needs torch and transformers, and downloads nothing.
"""

import sys
import tempfile
import time
from pathlib import Path

import torch
from measure import measure, print_heading, print_row
from transformers import AutoConfig, AutoModelForCausalLM

LLAMA_3_8B = {
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}
# As many ops, and few enough weights to write them.
NARROW = LLAMA_3_8B | {"hidden_size": 512, "intermediate_size": 2048}

PLAN = """
include: model.pt2
mesh: {dp: 2, tp: 4}
styles:
  tp:
    self_attn.[qkv]_proj: colwise
    self_attn.o_proj: rowwise
    mlp.gate_proj: colwise
    mlp.up_proj: colwise
    mlp.down_proj: rowwise
    lm_head: colwise
layouts:
  input **: {dp: S(0)}
"""


def time_export(sizes: dict[str, int], device: str, path: Path) -> float:
    config = AutoConfig.for_model("llama", use_cache=False, **sizes)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        ids = torch.zeros(8, 512, dtype=torch.long)
    start = time.perf_counter()
    torch.export.save(torch.export.export(model, (ids,)), path)
    return time.perf_counter() - start


def main(shardgen: str) -> None:
    print_heading("Importing", ["Export", "Archive", "PyTorch's export", "`generate`", "Ratio"])
    for name, sizes, device in [
        ("Llama-3 8B, weightless", LLAMA_3_8B, "meta"),
        ("width 512, weightless", NARROW, "meta"),
        ("width 512, with weights", NARROW, "cpu"),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "plan.yaml").write_text(PLAN)
            theirs = time_export(sizes, device, folder / "model.pt2")
            out = folder / "out"
            ours = measure(shardgen, "generate", folder / "plan.yaml", "-o", out, fresh=out)
            megabytes = (folder / "model.pt2").stat().st_size / 1e6
        print_row(name, f"{megabytes:.0f} MB", f"{theirs:.1f} s", ours, f"1/{theirs / ours.seconds:.0f}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
