# A language model that guesses each character from the T before it.
mesh: {dp: 2, tp: 2}
dims: {GLOBAL: 32, B: 8, V: 28, T: 6, E: 8, D: T * E, F: 2 * D, L: 4}

modules:
  block:
    inputs: [x]
    params: {up: [F, D], down: [D, F]}
    ops:
      - h = silu(linear(x, up))
      - y = x + linear(h, down)
    outputs: [y]

inputs:
  tokens: {shape: [B, T], dtype: i32, range: [0, V]}
  targets: {shape: [B], dtype: i32, range: [0, V]}
params: {embed: [V, E], head: [V, D]}
ops:
  - x = flatten(embedding(tokens, embed), 1)
  - layers = block(x, repeat=L)
  - loss = cross_entropy(linear(layers, head), targets, reduction="sum") / B
outputs: [loss]

backward: loss
microbatches: GLOBAL / B
optimizer: {kind: adamw, lr: lr, weight_decay: 0.1, clip: 1.0, shard: [dp]}
recompute: [layers.*]

layouts:
  input t*: {dp: S(0)}
  layers.*.up: {tp: S(0)}
  layers.*.down: {tp: S(1)}
  head: {tp: S(0)}

# Plain C on a core for each rank. On a GPU, a model this small would not be worth splitting.
hardware: {flops: 2e9, memory_bandwidth: 10 GB/s, bandwidth: 5 GB/s, latency: 2 us}
