"""Runs a GPT-2 program, and compares its logits and text with those of transformers.

usage: compare.py FOLDER COMMAND...
"""

import subprocess
import sys
import tempfile

import numpy
import torch
from transformers import GPT2LMHeadModel, GPT2Tokenizer

PROMPT = "Alan Turing theorized that computers would one day become"
NEW_TOKENS = 20
TOLERANCE = 1e-3


def main(folder: str, *command: str) -> int:
    tokenizer = GPT2Tokenizer.from_pretrained(folder)
    model = GPT2LMHeadModel.from_pretrained(folder)
    prompt = tokenizer.encode(PROMPT)
    tokens = list(prompt)
    with torch.no_grad():
        for _ in range(NEW_TOKENS):
            expected = model(torch.tensor([tokens])).logits[0]
            tokens.append(int(expected[-1].argmax()))

    with tempfile.NamedTemporaryFile() as saved:
        arguments = ["--tokens", str(NEW_TOKENS), "--logits", saved.name, folder, *map(str, prompt)]
        text = subprocess.check_output([*command, *arguments], text=True)
        logits = numpy.fromfile(saved.name, numpy.float32).reshape(expected.shape)

    error = numpy.abs(logits - expected.numpy()).max()
    same_text = text == f"{tokenizer.decode(tokens)}\n"
    print(f"largest error {error:.1e}, {'the same' if same_text else 'DIFFERENT'} text")
    return 0 if error <= TOLERANCE and same_text else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
