"""Compares the op library with PyTorch: shapes, types, values, gradients and refusals.

    python tests/ops/against_torch.py build/shardgen [--only REGEX] [--mutations N] [--varying] [--edges N]

It runs every op's examples, and N variations of each with a number, a size or a type changed. A call
that both accept must agree. Calls that only one accepts are listed, since shardgen takes a few that
PyTorch's CPU kernels do not. With --varying, each size of each example in turn is a run-time size,
bound below its maximum. With --edges, each call runs N times on split inputs for each kind of awkward
value: ties and zeros, NaN, infinities, and numbers far from 1. Needs torch and safetensors.
"""

import argparse
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i64": torch.int64,
    "i32": torch.int32,
    "u8": torch.uint8,
    "bool": torch.bool,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
TENSOR = re.compile(r"(f32|f64|i64|i32|bool|c64)\[([\d, ]*)\]")
SLACK = 4  # between a run-time size and its maximum
EDGES = {
    "ties": [0.0, 0.0, 1.0, -1.0, 2.0, 0.5, -0.5, 3.0, -3.0, 6.0, 0.25],
    "nan": [torch.nan],
    "inf": [torch.inf, -torch.inf],
    "far": [800.0, -800.0, 1e-200, -1e-200, 1e30],
}
# Devices so slow that the planner keeps tiny tensors split.
SHARDED = {"mesh": {"tp": 3}, "hardware": {"flops": 1e6, "memory_bandwidth": 1e6, "latency": 1e-9}}
NO_PEER = re.compile(
    r"_backward|dropout|^(multinomial|bernoulli|rand|noise|positions|sinkhorn|grouped_mm)|rrelu.*training"
    r"|^(dispatch|combine|grouped_rows|grouped_sum|attention_block|attention_merge|reverse_cumsum)\("
    r"|^(adamw|sgd|master_copy|sum_of_squares|clip_scale|accumulate|average)\("
)


def mhc_pre_sinkhorn(x, phi, alpha, bias, num_iters=20, hc_eps=1e-6, norm_eps=1e-6):
    n, v = x.shape[-2], x.flatten(-2)
    m = (F.linear(v, phi) / (v.square().mean(-1, True) + norm_eps).sqrt()).split([n, n, n * n], -1)
    pre, post, res = (alpha[i] * m[i] + b for i, b in enumerate(bias.split([n, n, n * n])))
    res = res.unflatten(-1, (n, n)).softmax(-1) + hc_eps
    for dim in [-2] + [-1, -2] * (num_iters - 1):
        res = res / (res.sum(dim, True) + hc_eps)
    return ((pre.sigmoid() + hc_eps)[..., None] * x).sum(-2), 2 * post.sigmoid(), res


def batch_norm_update(x, mean, var):
    mean, var = mean.detach().clone(), var.detach().clone()
    F.batch_norm(x, mean, var, training=True)
    return mean, var


OWN_OPS = {
    "batch_norm_update": batch_norm_update,
    "native_batch_norm": lambda x, w, b: torch.native_batch_norm(x, w, b, None, None, True, 0.1, 1e-5),
    "identity": torch.clone,
    "straight_through": lambda x, value: x - x.detach() + value.detach(),
    "slice": torch.ops.aten.slice,
    "index": torch.ops.aten.index,
    "safe_softmax": torch.ops.aten._safe_softmax,
    "softmax": lambda x, dim=None, dtype=None: F.softmax(x, dim, dtype=dtype),
    "trunc_divide": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "polar": lambda r, a: torch.polar(r.abs(), a) * r.sign(),  # its gradient assumes that r > 0
    "max_unpool2d": torch.ops.aten.max_unpool2d,
    "max_unpool3d": lambda x, at, output_size: torch.ops.aten.max_unpool3d(
        x, at, output_size, [1] * 3, [0] * 3
    ),
    "tensordot": lambda a, b, *dims: torch.tensordot(a, b, dims if len(dims) == 2 else (*dims, 2)[0]),
    "linalg_norm": torch.linalg.norm,
    "broadcast_tensors": lambda tensors: torch.broadcast_tensors(*tensors),
    "swiglu": lambda x, dim=-1: F.silu(x.chunk(2, dim)[0]) * x.chunk(2, dim)[1],
    "rotary_position_embedding": lambda x, c, s: (
        x * c + torch.cat([-x.chunk(2, -1)[1], x.chunk(2, -1)[0]], -1) * s
    ),
    "mhc_post": lambda x, res, out, post: res.mT @ x + post[..., None] * out[..., None, :],
    "mhc_pre_sinkhorn": mhc_pre_sinkhorn,
}


class Names(dict):
    def __missing__(self, name):
        return OWN_OPS.get(name) or next(
            filter(
                callable,
                (
                    getattr(home, name, 0)
                    for home in (
                        F,
                        torch.fft,
                        torch,
                        torch.special,
                        torch.linalg,
                        torch.Tensor,
                        torch.ops.aten,
                    )
                ),
            )
        )


def make_up(dtype, shape, attempt, edge):
    """Later attempts suit more ops: positive numbers, and indices nearer to zero."""
    if dtype == "bool":
        return torch.rand(shape) < 0.5
    if dtype[0] == "i":
        return torch.randint(*[(-5, 6), (0, 3), (1, 2), (0, 1)][attempt], shape, dtype=DTYPES[dtype])
    if dtype[0] == "c":
        return torch.randn(shape, dtype=DTYPES[dtype], requires_grad=True)
    values = torch.randn(shape) if attempt == 0 else torch.rand(shape) * 0.8 + (1.1 if attempt == 2 else 0.1)
    values = values.to(DTYPES[dtype])
    if edge:
        awkward = torch.tensor(EDGES[edge], dtype=values.dtype)[torch.randint(len(EDGES[edge]), shape)]
        values = awkward.where(torch.rand(shape) < (1 if edge == "ties" else 0.2), values)
    return values.requires_grad_()


def run_torch(expression, declared, edge):
    """The inputs and results, or None if PyTorch refuses the call."""
    source = re.sub(r"'(\w+)'", lambda m: str(DTYPES.get(m[1], m[0])), expression)
    for differentiable, attempt in itertools.product([len(declared), 1], range(4)):
        inputs = {name: make_up(d["dtype"], d["shape"], attempt, edge) for name, d in declared.items()}
        inputs |= {name: inputs[name].detach() for name in list(inputs)[differentiable:]}
        if re.match("bucketize|searchsorted", expression):
            inputs = {name: value.sort().values.detach() for name, value in inputs.items()}
        if expression.startswith("embedding_bag(x0, x1, x2") and inputs["x2"].ndim == 1:
            inputs["x2"] = torch.linspace(0, inputs["x0"].numel(), len(inputs["x2"])).to(inputs["x2"].dtype)
        if "sorter=" in expression:
            inputs["x1"] = torch.arange(len(inputs["x1"]))
        try:
            results = eval(source, {}, Names(inputs, true=True, false=False, inf=torch.inf, torch=torch))
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError, ZeroDivisionError):
            continue
        results = list(results) if isinstance(results, tuple | list) else [results]
        if attempt == 3 or edge or all(result.isfinite().all() for result in results):
            return inputs, results
    return None


def add_gradients(plan, data, inputs, results, shapes):
    wrt = {name: value for name, value in inputs.items() if value.requires_grad}
    terms = {
        i: torch.randn(y.shape, dtype=torch.complex64 if y.is_complex() else None)
        for i, y in enumerate(results)
        if y.requires_grad and y.dtype.itemsize > 2
    }
    if not wrt or not terms:
        return
    try:
        loss = sum((results[i] * weights).real.sum() for i, weights in terms.items())
        grads = torch.autograd.grad(loss, list(wrt.values()), materialize_grads=True)
    except (RuntimeError, IndexError):
        return
    wrt = {name: grad for name, grad in zip(wrt, grads, strict=True) if grad.isfinite().all()}
    if not wrt:
        return
    plan["inputs"] |= {f"w{i}": {"shape": shapes[i], "dtype": str(w.dtype)} for i, w in terms.items()}
    plan["ops"].append("loss = " + " + ".join(f"sum(real(y{i} * w{i}))" for i in terms))
    plan["backward"] = {"loss": "loss", "wrt": list(wrt)}
    data |= {f"w{i}": weights for i, weights in terms.items()}
    data |= {f"{name}.grad": grad for name, grad in wrt.items()}


def let_vary(plan, size):
    plan["dims"] = {"N": {"max": size + SLACK}}
    plan["inputs"] = {
        name: d | {"shape": ["N" if n == size else n for n in d["shape"]]}
        for name, d in plan["inputs"].items()
    }


def written_shape(planned, bound, size):
    """A result's shape in terms of N, from its shapes at the maximum and as it is bound.

    None unless each size is fixed or a multiple of N.
    """
    if any(n != most and n * (size + SLACK) != most * size for most, n in zip(planned, bound, strict=True)):
        return None
    return [
        n if n == most else f"N * {most // (size + SLACK)}" for most, n in zip(planned, bound, strict=True)
    ]


def compare(binary, folder, call, varying, edge):
    """Returns a verdict and its details."""
    declared = {}

    def declare(match):
        declared[f"x{len(declared)}"] = {"dtype": match[1], "shape": json.loads(f"[{match[2]}]")}
        return f"x{len(declared) - 1}"

    def shardgen(*args):
        (folder / "plan.json").write_text(json.dumps(plan))
        return subprocess.run(
            [binary, *args, "plan.json"], cwd=folder, capture_output=True, text=True, check=False
        )

    expression = TENSOR.sub(declare, call.replace("f32", "f64") if edge else call)
    ran = run_torch(expression, declared, edge)
    names = [f"y{i}" for i in range(len(ran[1]) if ran else 1)]
    plan = {"inputs": dict(declared), "ops": [f"{', '.join(names)} = {expression}"], "outputs": names}
    if varying:
        let_vary(plan, varying)
    if edge:
        ranks = {name: len(d["shape"]) for name, d in declared.items() if d["shape"]}
        plan |= SHARDED | {"layouts": {name: f"S({random.randrange(n)})" for name, n in ranks.items()}}
    planned = shardgen("plan", "--format", "json")
    if planned.returncode not in (0, 2):
        return "WRONG", f"exit status {planned.returncode}"
    if not ran:
        return ("same", "") if planned.returncode else ("only shardgen accepts", "")
    if planned.returncode and varying:
        return "not with a run-time size", ""
    if planned.returncode:
        return "only PyTorch accepts", planned.stderr.partition("error: ")[2].splitlines()[0]
    inputs, results = ran
    described = json.loads(planned.stdout)
    shapes = []
    for name, result in zip(names, results, strict=True):
        ours = described["tensors"][described["aliases"].get(name, name)]
        shapes.append(written_shape(ours["shape"], result.shape, varying) if varying else ours["shape"])
        if (not varying and ours["shape"] != list(result.shape)) or DTYPES[ours["dtype"]] != result.dtype:
            return "WRONG", f"{ours['dtype']} {ours['shape']}, not {result.dtype} {list(result.shape)}"
    data = inputs | dict(zip(names, results, strict=True))
    if None not in shapes:
        add_gradients(plan, data, inputs, results, shapes)
    data = {name: value.cfloat() if value.is_complex() else value for name, value in data.items()}  # no C128
    save_file({name: value.detach().contiguous().clone() for name, value in data.items()}, folder / "data")
    verified = shardgen("verify", "--data", "data")
    if varying and "in the backward pass" in verified.stderr:
        return "no gradient with a run-time size", ""
    if "would prove nothing" in verified.stderr and not all(x.isfinite().all() for x in data.values()):
        return "same", ""
    return ("WRONG", verified.stdout + verified.stderr) if verified.returncode else ("same", "")


def mutate(call, chance):
    pattern, change = chance.choice(
        [
            (
                r"(?<![\w.])-?\d+(?![\w.])",
                lambda n: str(chance.choice([int(n) + 1, int(n) - 1, -int(n), 0, 1])),
            ),
            (r"(?<![\w.])-?\d+(?![\w.])", lambda n: str(chance.randint(-3, 6))),
            (r"f32|i64|bool(?=\[)", lambda _: chance.choice(["f32", "f64", "i64", "i32", "bool", "c64"])),
            (r"(?<=\[)\d+(, |(?=\]))", lambda n: chance.choice(["", "1, " + n])),
            (r"true|false", lambda word: "true" if word == "false" else "false"),
        ]
    )
    places = list(re.finditer(pattern, call))
    if not places:
        return call
    place = chance.choice(places)
    changed = call[: place.start()] + change(place[0]) + call[place.end() :]
    return call if re.search(r"(32|64|bool)\[[\d, ]*-", changed) else changed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", default="")
    parser.add_argument("--mutations", type=int, default=0)
    parser.add_argument("--varying", action="store_true")
    parser.add_argument("--edges", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    random.seed(0)
    torch.set_num_threads(1)
    chance = random.Random(0)
    ops = dict.fromkeys(
        re.findall(r"^(\w+)\(", subprocess.check_output([args.binary, "ops"], text=True), re.M)
    )
    examples = [
        call
        for op in ops
        for call in re.findall(
            r"^    (\w+\(.*\))$", subprocess.check_output([args.binary, "ops", op], text=True), re.M
        )
        if re.search(args.only, call) and not NO_PEER.search(call)
    ]
    counts = {}
    with tempfile.TemporaryDirectory() as folder:
        for call in dict.fromkeys(
            c for e in examples for c in [e, *(mutate(e, chance) for _ in range(args.mutations))]
        ):
            sizes = {n for _, shape in TENSOR.findall(call) for n in json.loads(f"[{shape}]") if n > 1}
            edges = [*EDGES] * args.edges or [None]
            for size, edge in itertools.product(sorted(sizes) if args.varying else [None], edges):
                verdict, details = compare(args.binary, Path(folder), call, size, edge)
                counts[verdict] = counts.get(verdict, 0) + 1
                if verdict != "same":
                    cases = "".join(f"with {case} " for case in (size, edge) if case)
                    print(f"{verdict}: {call} {cases}{details}".rstrip(), flush=True)
    print(counts)
    return "WRONG" in counts


if __name__ == "__main__":
    sys.exit(main())
