# The example's step in 1F1B, with a layer on each rank.
include: ../../examples/train/train.yaml
mesh: {pp: 4, dp: 1, tp: 1}
pipeline: {axis: pp, schedule: 1f1b, stages: even}
