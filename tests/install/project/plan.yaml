name: outside
include: model.yaml
strict: true
mesh: {tp: 2}
layouts:
  x: [S(0)]
  y: [R]
