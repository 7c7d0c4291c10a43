"""Runs the GPT-2 or Llama example, and compares its tokens, logits and text with transformers'.

usage: compare.py FOLDER COMMAND...
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

SHORT = "Alan Turing theorized that computers would one day become"
LONG = "".join(f"The square of {n} is {n * n}. " for n in range(1, 28)) + "The square of"
NEW_TOKENS = 20
TOLERANCE = 5e-5  # of the largest logit


def agrees(model: Any, tokenizer: Any, folder: str, command: Sequence[str], text: str) -> bool:
    prompt = tokenizer.encode(text)
    with tempfile.NamedTemporaryFile() as saved:
        arguments = ["--tokens", str(NEW_TOKENS), "--logits", saved.name, folder, *map(str, prompt)]
        printed = subprocess.check_output([*command, *arguments]).decode(errors="replace")
        logits = numpy.fromfile(saved.name, numpy.float32).reshape(-1, model.config.vocab_size)

    # Greedy decoding gives these tokens just if each is the likeliest after those before it.
    new = logits[-NEW_TOKENS:].argmax(-1).tolist()
    with torch.no_grad():
        expected = model(torch.tensor([prompt + new[:-1]])).logits[0, -len(logits) :].numpy()
    stopped = new[-1] in numpy.ravel(model.config.eos_token_id)
    same = (
        new == expected[-len(new) :].argmax(-1).tolist()
        and (stopped or len(new) == NEW_TOKENS)
        and printed == f"{tokenizer.decode(prompt + (new[:-1] if stopped else new))}\n"
    )
    error = numpy.abs(logits - expected).max()
    verdict = "the same" if same else "DIFFERENT"
    print(f"{len(prompt)} + {len(new)} tokens: {verdict}, largest error {error:.1e}")
    return bool(same and error <= TOLERANCE * numpy.abs(expected).max())


def main(folder: str, *command: str) -> int:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    results = [agrees(model, tokenizer, folder, command, text) for text in (SHORT, LONG)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
