# Gated MLPs under FSDP over tensor parallelism. run.py has the same model in JAX.
mesh: {dp: 2, tp: 4}
dims: {B: 2048, D: 64, F: 4 * D, L: 2}
hardware: {flops: 1e10, latency: 0}
modules:
  mlp:
    inputs: [x]
    params: {up: [D, 2 * F], down: [F, D]}
    ops:
      - n = tanh(x)
      - gate, value = chunk(n @ up, 2, -1)
      - hidden = relu(gate) * value
      - out = hidden @ down
      - y = x + out
    outputs: [y]
inputs:
  x: [B, D]
ops:
  - layers = mlp(x, repeat=L)
  - loss = mean(layers * layers)
outputs: [loss]
backward: loss
layouts:
  x: {dp: S(0)}
  layers.*.up: (dp, tp)
  layers.*.down: (tp, dp)
