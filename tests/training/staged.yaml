# The example's step with each layer on only some of the ranks, as in a pipeline.
include: ../../examples/train/train.yaml
mesh: {pp: 2, dp: 2, tp: 1}
layouts:
  embed: {pp: On(0)}
  tokens: {pp: On(0)}
  param layers.{0..1}.*: {pp: On(0)}
  param layers.{2..3}.*: {pp: On(1)}
  head: {pp: On(1)}
  targets: {pp: On(1)}
  loss: {pp: On(1)}
