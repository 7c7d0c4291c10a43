title: Collectives, for techniques only
ops:
  as_slots:
    signature: "input, dim: int"
    note: The ranks' own values, end to end along `dim`, as one split tensor. Nothing moves.
    infer: infer_slots
  all_gather:
    signature: input
    note: All of a split tensor.
    infer: infer_collective
    variant: COLLECTIVE_GATHER
  all_reduce:
    signature: "input, op: sum|max|min|any = 'sum'"
    note: The ranks' own values, reduced.
    infer: infer_collective
    variant: COLLECTIVE_GATHER
