title: Reshapes

shared:
  - &reshape {kernel: kernel_copy, gradient: "d_input = reshape(grad, input.shape)"}
  - &at_least {<<: *reshape, signature: input, infer: infer_at_least}
  - &for_each {signature: "tensors: tensors", examples: ["f, f5"], infer: infer_for_each}

ops:
  reshape:
    <<: *reshape
    signature: "input, shape|size: sizes"
    examples: ["f6x4, [2, 3, 4]", "f5x3x2, [-1]", "f12x4, [8, 6]", "f3x1x4, [3, 1, 2, 2]",
               "f0x3, [3, 0]", "f6x4x5, [4, 30]"]
    note: The rule is the common refinement of the two shapes.
    infer: infer_reshape
  view:
    signature: "input, size|shape: sizes"
    examples: ["f5x6, 5, 2, 3"]
    as: result = reshape(input, size)
  reshape_as:
    aliases: view_as
    signature: "input, other: like"
    examples: ["f5x6, f30"]
    as: result = reshape(input, other.shape)
  flatten:
    <<: *reshape
    aliases: ravel
    signature: "input, start_dim: int = 0, end_dim: int = -1"
    examples: ["f3x5x4, 0, 1", "f5x3", "f"]
    infer: infer_flatten
  unflatten:
    <<: *reshape
    signature: "input, dim: int, sizes: sizes"
    examples: ["f5x6, 1, [-1, 2]"]
    infer: infer_unflatten
  unsqueeze:
    <<: *reshape
    signature: "input, dim: int"
    examples: ["f5x6, 1", "f5, -1"]
    infer: infer_unsqueeze
  squeeze:
    <<: *reshape
    signature: "input, dim: ints = None"
    examples: ["f5x1x3, 1", "f1x2x1", "f2x1, 0", "f1x5, []"]
    infer: infer_squeeze
  atleast_1d: [{<<: *at_least, examples: ["f", "f5"], variant: 1}, *for_each]
  atleast_2d: [{<<: *at_least, examples: ["f5", "f", "f5x3"], variant: 2}, *for_each]
  atleast_3d: [{<<: *at_least, examples: ["f5x3", "f5", "f"], variant: 3}, *for_each]
