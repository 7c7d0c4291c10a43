mesh: {tp: 2}
ranks: [1, 0]
modules:
  twice:
    inputs: [x]
    rule: n -> n
    flops: n
    ops: [y = 2 * x]
    outputs: [y]
inputs: &both {x: {shape: [4], layout: [S(0)]}}
ops:
  - >
    y =
    twice(x)
outputs: [y]
