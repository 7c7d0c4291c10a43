dims: {B: {max: 8, multiple_of: 2}, D: 256}
modules:
  block:
    inputs: [x]
    params: {w: [D, D]}
    ops: ['y = x + gelu(linear(x, w))']
    outputs: [y]
inputs: {x: [B, D]}
ops: ['layers = block(x, repeat=2)']
