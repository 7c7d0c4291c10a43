# The same step on three ranks, each with a third of every parameter.
include: train.yaml
mesh: {dp: 3, tp: 1}
layouts:
  param **: {dp: S(0, inner=true)}
