# The example's step in interleaved 1F1B, where each stage gathers its parameters.
include: ../../examples/train/fsdp.yaml
mesh: {dp: 2, pp: 2, tp: 1}
pipeline: {axis: pp, schedule: 1f1b, chunks: 2, stages: even}
