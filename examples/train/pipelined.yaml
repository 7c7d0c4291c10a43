# The same step as a pipeline of two ranks, each with a twin that takes half of the batch.
include: train.yaml
mesh: {pp: 2, dp: 2, tp: 1}
pipeline: pp
