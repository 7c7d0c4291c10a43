# The example's step under pins that nobody would choose: uneven, strided and partial shards, a loss
# in stages, and gradients that are reduced after each micro-batch.
include: ../../examples/train/train.yaml
ranks: [3, 1, 0, 2]
hardware: {latency: 1 ns, bandwidth: 10 MB/s}
layouts:
  embed: ["S(0, block=5)", R]
  head: [R, "SS(0, 3)"]
  layers.0.up: [P(sum), S(0)]
  layers.1.down: ["SS(0, 5)", "S(1, block=7)"]
  layers.2.up.grad: [S(1), S(0)]
