inputs:
  x: [12]
ops:
  - y = exp(x)
outputs: [y]
