# The same model under other pins: the batch is split over all four ranks, unevenly, and the weights
# are stored in quarters and gathered along dp for use. The C source does not change.
name: mlp
include: mlp.yaml
layouts:
  x: [S(0), S(0)]
  up: [S(1), S(0)]
  down: [S(0), S(1)]
  y: [S(0), S(0)]
