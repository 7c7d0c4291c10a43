title: Collectives, for techniques only
ops:
  as_slots:
    signature: "input, dim: int"
    note: The ranks' own values, end to end along `dim`, as one split tensor. Nothing moves.
    infer: infer_slots
    variant: COLLECTIVE_SLOTS
  own_slot:
    signature: "input, dim: int"
    note: The rank's equal part of `dim`, as a value of its own. Nothing moves.
    infer: infer_slots
    variant: COLLECTIVE_OWN_SLOT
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
  pass_on:
    signature: input
    note: A split tensor, after each rank has handed its shard to the next in a ring.
    infer: infer_collective
    variant: COLLECTIVE_TURN
