# The example's step in a searched schedule, beside tensor parallelism. With nothing recomputed, and
# memory to spare, it pays to defer the weights' gradients.
include: ../../examples/train/train.yaml
mesh: {pp: 2, dp: 1, tp: 2}
pipeline: {axis: pp, stages: even}
recompute: none
hardware: {flops: 1e8, memory: 1 GB}
