"""Plan files whose size grows with one number."""

import random

AXES = ["dp", "tp", "cp", "ep", "pod", "zone"]

ENCODER = """
dtype: bf16
dims: {B: 4096, T: 512, D: 2048, H: 16, V: 30011, L: %d}
modules:
  layer:
    inputs: [x]
    params: {qkv: [3 * D, D], out: [D, D], up: [4 * D, D], down: [D, 4 * D], a: [D], b: [D]}
    ops:
      - fused = unflatten(linear(layer_norm(x, [D], a), qkv), -1, [3, H, D / H])
      - q, k, v = unbind(permute(fused, [2, 0, 3, 1, 4]))
      - h = x + linear(flatten(transpose(scaled_dot_product_attention(q, k, v), 1, 2), 2), out)
      - y = h + linear(gelu(linear(layer_norm(h, [D], b), up)), down)
    outputs: [y]
inputs:
  ids: {shape: [B, T], dtype: i32, range: [0, V]}
  labels: {shape: [B, T], dtype: i64, range: [0, V]}
params: {table: [V, D]}
ops:
  - layers = layer(embedding(ids, table), repeat=L)
  - loss = cross_entropy(flatten(linear(layers, table), 0, 1), flatten(labels))
outputs: [loss]
backward: loss
layouts:
  input *: {dp: S(0)}
  table: {tp: S(0)}
  layers.*.qkv: {tp: SS(0,3)}
  layers.*.out: {tp: S(1)}
  layers.*.up: {tp: S(0)}
  layers.*.down: {tp: S(1)}
  param **: {dp: S(0, inner=true)}
"""


def encoder(layers: int = 24, mesh: str = "dp: 8, tp: 8") -> str:
    return f"mesh: {{{mesh}}}" + ENCODER % layers


def training(layers: int, mesh: str, microbatches: int = 8, memory: str = "1 TB") -> str:
    return encoder(layers, mesh).replace("B: 4096", "B: 16 * dp") + (
        f"microbatches: {microbatches}\noptimizer: {{kind: adamw, clip: 1}}\n"
        f"hardware: {{device: h100, memory: {memory}}}\n"
    )


def pipelined(layers: int, microbatches: int, schedule: str) -> str:
    pipeline = f"pipeline: {{axis: pp, schedule: {schedule}}}\n"
    return training(layers, "pp: 4, dp: 4, tp: 8", microbatches) + pipeline


def tight(layers: int) -> str:
    """About half of what the quickest plan takes."""
    return training(layers, "dp: 8, tp: 8", memory=f"{500 + 50 * layers} MB")


def repeated(layers: int, mesh: str, shape: str, params: str, ops: list[str], pins: str) -> str:
    return f"""
mesh: {{{mesh}}}
dtype: bf16
modules:
  layer: {{inputs: [x], params: {{{params}}}, ops: {ops}, outputs: [y]}}
inputs: {{x: {shape}}}
ops: ["layers = layer(x, repeat={layers})", "loss = mean(layers * layers)"]
outputs: [loss]
backward: loss
layouts: {{{pins}}}
"""


def experts(layers: int) -> str:
    ops = [
        "weights, ids = topk(softmax(linear(x, router), -1), 4)",
        "rows, ends = dispatch(x, ids, 48)",
        "y = x + combine(grouped_mm(silu(grouped_mm(rows, up, ends)), down, ends), ids, weights)",
    ]
    params = "router: [48, 2048], up: [48, 2048, 768], down: [48, 768, 2048]"
    pins = "x: [S(0), S(0)], layers.*.up: {ep: S(0)}, layers.*.down: {ep: S(0)}"
    return repeated(layers, "dp: 4, ep: 12", "[98304, 2048]", params, ops, pins)


def convolutions(layers: int) -> str:
    ops = ["y = x + gelu(group_norm(conv2d(x, w, padding=2), 8))"]
    return repeated(layers, "h: 6, w: 4", "[1, 64, 3000, 2000]", "w: [64, 64, 5, 5]", ops, "x: [S(2), S(3)]")


def axes(count: int) -> str:
    return encoder(mesh=", ".join(f"{axis}: {4 if i < 2 else 2}" for i, axis in enumerate(AXES[:count])))


def pinned(layers: int) -> str:
    """Five pins for each layer, by name."""
    pins = {"h": "{tp: S(1)}", "y": "{tp: S(1)}", "q": "{tp: S(1)}", "a": "{tp: R}", "b": "{tp: R}"}
    lines = (f"  layers.{i}.{name}: {pin}\n" for i in range(layers) for name, pin in pins.items())
    return encoder(layers) + "".join(lines)


def flat(params: list[str], ops: list[str], output: str) -> str:
    return "\n".join(
        [
            "mesh: {dp: 4, tp: 4}\ninputs: {x: [4096, 1024]}\nparams:",
            *(f"  {param}" for param in params),
            "ops:",
            *(f"  - {op}" for op in ops),
            f"outputs: [{output}]\nlayouts:\n  x: {{dp: S(0)}}\n  param w*: {{tp: S(0)}}\n",
        ]
    )


def wide(branches: int) -> str:
    """One tensor feeds every branch, and one op joins them."""
    params = [f"w{i}: [{64 + 8 * (i % 13)}, 1024]" for i in range(branches)]
    ops = [f"b{i} = relu(linear(x, w{i}))" for i in range(branches)]
    return flat(params, [*ops, f"y = cat([{', '.join(f'b{i}' for i in range(branches))}], dim=1)"], "y")


def unrepeated(statements: int) -> str:
    """Random ops, widths and skips, so that hardly any two ops are alike."""
    rng = random.Random(statements)
    params, ops, widths = [], ["t0 = gelu(x)"], [1024]
    for i in range(1, statements):
        width, skip = widths[-1], rng.randrange(max(0, i - 6), i)
        if rng.random() < 0.35:
            width = 16 * rng.randrange(8, 400)
            params.append(f"w{i}: [{width}, {widths[-1]}]")
            call = f"linear(t{i - 1}, w{i})"
        elif widths[skip] == width:
            call = f"t{i - 1} {rng.choice('+*')} t{skip}"
        else:
            call = rng.choice(["tanh(%s)", "softmax(%s, -1)", "%s * 0.5", "cumsum(%s, 1)"]) % f"t{i - 1}"
        ops.append(f"t{i} = {call}")
        widths.append(width)
    return flat(params, ops, f"t{statements - 1}")
