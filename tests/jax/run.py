"""Runs a model in JAX, on eight CPU devices, under its generated module: run.py SHARDGEN

The loss and the gradients must be those of one device, and XLA must move about the plan's bytes.
"""

import json
import math
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8)


def loss_of(params, x, constrain):
    x = constrain("x", x)
    for layer in "layers.0", "layers.1":
        up, down = (constrain(f"{layer}.{name}", params[f"{layer}.{name}"]) for name in ("up", "down"))
        n = constrain(f"{layer}.n", jnp.tanh(constrain(f"{layer}.x", x)))
        gate, value = map(constrain, (f"{layer}.gate", f"{layer}.value"), jnp.split(n @ up, 2, -1))
        hidden = constrain(f"{layer}.hidden", jax.nn.relu(gate) * value)
        out = constrain(f"{layer}.out", hidden @ down)
        x = constrain(f"{layer}.y", x + out)
    return constrain("unknown to the plan", jnp.mean(x * x))


def traffic(lowered):
    """The bytes in one device's collectives. An all-reduce that is only sliced is a reduce-scatter."""
    with tempfile.TemporaryDirectory() as folder:
        lowered.compile({"xla_dump_to": folder, "xla_dump_hlo_pass_re": "spmd-partitioning"})
        hlo = min(Path(folder).glob("*after_spmd-partitioning*.txt")).read_text()
    total = 0
    for name, shape, op, _ in re.findall(r"(%\S+) = f32\[([\d,]*)\]\S* (all-\S+|coll\S+)\((.*)", hlo):
        size = 4 * math.prod(int(n) for n in shape.split(",") if n)
        readers = re.findall(rf" ([\w-]+)\([^)]*{re.escape(name)}[,)]", hlo)
        total += size * (2 if op == "all-reduce" and set(readers) != {"dynamic-slice"} else 1)
    return total


def main(shardgen):
    def run(*arguments):
        plan = Path(__file__).parent / "model.yaml"
        return subprocess.check_output([shardgen, *arguments, plan, "--target=jax"])

    with tempfile.TemporaryDirectory() as folder:
        run("generate", "-o", folder)
        module = runpy.run_path(f"{folder}/model.py")
    plan = json.loads(run("plan", "--format=json"))
    mesh = module["make_mesh"]()
    placed = {name: NamedSharding(mesh, spec) for name, spec in module["SPECS"].items()}
    random = np.random.default_rng(0)
    params = {
        name: random.normal(0, 0.1, tensor["shape"]).astype(np.float32)
        for name, tensor in plan["tensors"].items()
        if tensor["role"] != "computed"
    }
    x = params.pop("x")

    def step(constrain):
        results = placed["loss"], {name: placed[f"{name}.grad"] for name in params}
        return jax.jit(
            jax.value_and_grad(lambda params, x: loss_of(params, x, constrain)),
            in_shardings=({name: placed[name] for name in params}, placed["x"]),
            out_shardings=results,
        )

    def steer(name, value):
        return module["constrain"](name, value, mesh)

    expected = jax.value_and_grad(loss_of)(params, x, lambda _, value: value)
    found = step(steer)(params, x)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-7), found, expected)
    steered, alone = (traffic(step(each).lower(params, x)) for each in (steer, lambda _, value: value))
    moves = [move for move in plan["steps"] if move.get("bytes")]
    planned = sum(move["bytes"] * move["group_size"] // (move["group_size"] - 1) for move in moves)
    print(f"jax: right; collectives of {steered} bytes, {planned} in the plan and {alone} by XLA alone")
    assert 0.9 * planned < steered < 1.2 * planned < alone


if __name__ == "__main__":
    main(sys.argv[1])
