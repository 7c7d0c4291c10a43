inputs: {x: [4]}
ops: [y = rleu(x)]
outputs: [y]
