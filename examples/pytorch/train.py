"""Fine-tunes a Hugging Face model on a text: torchrun --nproc-per-node 2 train.py MODEL FILE"""

import os
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import shardgen

model = AutoModelForCausalLM.from_pretrained(sys.argv[1], use_cache=False, dtype=torch.float32).train()
tokens = torch.tensor(AutoTokenizer.from_pretrained(sys.argv[1]).encode(Path(sys.argv[2]).read_text()))
batches = [{"input_ids": x, "labels": x} for x in tokens.unfold(0, 64, 64).unfold(0, 8, 8).mT]

axes = {"dp": int(os.environ["WORLD_SIZE"]) // 2, "tp": 2}
layouts = {"input **": {"dp": "S(0)"}, "param **": "auto"}
training = {"outputs": ["output.0"], "backward": "output.0", "optimizer": "adamw"}
plan = shardgen.plan(model, batches[0], axes, target="torch", layouts=layouts, **training).module()

mesh = plan.make_mesh("cuda" if torch.cuda.is_available() else "cpu")
model = plan.parallelize(model, mesh)
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
for batch in batches:
    loss = plan.step(model, mesh, [batch])
    optimizer.step()
    optimizer.zero_grad()
    if mesh.get_rank() == 0:
        print(f"loss {loss:.3f}")
torch.distributed.destroy_process_group()
