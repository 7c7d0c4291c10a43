title: Casts and rearrangements

shared:
  - &unary {signature: input, examples: ["f5x6"]}
  - &cast {<<: *unary, infer: infer_cast, kernel: kernel_copy}
  - &like_other
    signature: "input, other: like"
    examples: ["i5x6, f"]
    as: result = to(input, other.dtype)
  - &permutation {kernel: permute, strided: true, gradient: "d_input = permute(grad, inverse)"}
  - &diagonal_offset offset = positions(input, -1) - positions(input, -2)

ops:
  identity:
    <<: *cast
    aliases: [clone, contiguous, alias]
    examples: ["f5x6", "b5x6"]
    note: A new tensor with the same value, so that a pin can give it another layout.
    gradient: d_input = grad
  detach: {<<: *cast, no_gradient: true}
  straight_through:
    signature: input, value
    examples: ["f5x6, f5x6"]
    note: It gives `value`, and passes the gradient to `input`, as a write in place under `no_grad` does.
    infer: infer_elementwise
    rule: moves input+value
    decomposition: result = where(ones_like(input, dtype='bool'), value, input)
    gradient: d_input = grad
  to:
    - {<<: *like_other, aliases: type}
    - <<: *cast
      signature: "input, dtype: dtype = None, *, fused: hint = false"
      note: With `fused` it is estimated as if the kernel before it wrote that type.
      examples: ["f5x6, 'bf16'", "f5x6, 'i32'", "i5x6, 'f32'", "i5, 'bool'", "f5, 'c128'"]
      gradient: d_input = grad
  type_as: *like_other
  double: {<<: *unary, as: "result = to(input, 'f64')"}
  float: {<<: *unary, as: "result = to(input, 'f32')"}
  half: {<<: *unary, as: "result = to(input, 'f16')"}
  bfloat16: {<<: *unary, as: "result = to(input, 'bf16')"}
  long: {<<: *unary, as: "result = to(input, 'i64')"}
  int: {<<: *unary, as: "result = to(input, 'i32')"}
  bool: {<<: *unary, as: "result = to(input, 'bool')"}
  permute:
    <<: *permutation
    signature: "input, dims: ints"
    examples: ["f3x5x4, [2, 0, 1]"]
    infer: infer_permute
  transpose:
    <<: *permutation
    aliases: [swapaxes, swapdims]
    signature: "input, dim0: int, dim1: int"
    examples: ["f3x5x4, 0, -1"]
    infer: infer_transpose
  t: {<<: *permutation, signature: input, examples: ["f5x6", "f5"], infer: infer_t}
  movedim:
    <<: *permutation
    aliases: moveaxis
    signature: "input, source: ints, destination: ints"
    examples: ["f3x5x4, 0, -1", "f3x5x4, [2, 1], [0, 2]"]
    infer: infer_movedim
  expand:
    aliases: broadcast_to
    signature: "input, size|shape: sizes"
    examples: ["f5x1, [3, -1, 4]"]
    infer: infer_expand
    strided: true
    kernel: kernel_broadcast
    gradient: d_input = grad
  expand_as:
    signature: "input, other: like"
    examples: ["f5x1, f5x4"]
    as: result = expand(input, other.shape)
  broadcast_tensors:
    signature: "tensors: tensors"
    examples: ["[f5x1, i4]"]
    infer: infer_broadcast_tensors
  repeat: &repeat
    signature: "input, repeats: sizes"
    examples: ["f5x3, [2, 1]", "f5x1, [3, 2, 3]"]
    infer: infer_repeat
    kernel: repeat
    differentiate: differentiate_repeat
  tile: {<<: *repeat, signature: "input, repeats|dims: sizes", examples: ["f5x3, [2]"], variant: true}
  repeat_interleave:
    - signature: "input, repeats: index, dim: int = None, *, output_size: int = None"
      examples: ["f5x3, i5, 0, output_size=7"]
      note: It needs `output_size`.
      as:
        if not output_size is None:
          - if dim is None: [input = flatten(input), dim = 0]
          - ends = slice(cumsum(expand(repeats, size(input, dim)), 0), 0, 0, -1)
          - result = index_select(input, dim, bucketize(arange(output_size), ends, right=true))
      infer: refuse_data_dependent
    - signature: "input, repeats: int, dim: int = None, *, output_size: int = None"
      examples: ["f5x3, 2, 1", "f5x3, 2"]
      as:
        if dim is None: result = repeat_interleave(flatten(input), repeats, 0)
      infer: infer_repeat_interleave
      kernel: repeat_interleave
      gradient: d_input = sum(unflatten(grad, dim, [size(input, dim), repeats]), dim + 1)
  flip:
    signature: "input, dims: ints"
    examples: ["f5x6, [1]", "f3x5x4, [0, -1]"]
    infer: infer_flip
    kernel: flip
    gradient: d_input = flip(grad, dims)
  flipud: {<<: *unary, as: "result = flip(input, 0)"}
  fliplr: {<<: *unary, as: "result = flip(input, 1)"}
  rot90:
    signature: "input, k: int = 1, dims: ints = None"
    examples: ["f5x3", "f2x3x4, -2, [2, 0]"]
    as:
      - if dims is None: dims = [0, 1]
      - a, b = dims
      - if k is 0: result = identity(input)
        else:
          if k is 2: result = flip(input, dims)
          else:
            if k is 1: result = transpose(flip(input, b), a, b)
            else:
              if k is 3: result = transpose(flip(input, a), a, b)
              else: result = rot90(input, k - k // 4 * 4, dims)
  roll:
    signature: "input, shifts: ints, dims: ints = None"
    examples: ["f5x6, 2, 1", "f3x5x4, [-1, 5], [0, 1]", "f5x3, 2"]
    as:
      if dims is None: result = reshape(roll(flatten(input), shifts, 0), input.shape)
    infer: infer_roll
    kernel: roll
    gradient: d_input = roll(grad, back, dims)
  tril: &tril
    signature: "input, diagonal: size = 0"
    examples: ["f5x6", "f3x5x4, -1"]
    rule: "... i j -> ... i j; position i j; linear input; monotone input"
    decomposition: [*diagonal_offset, "result = where(le(offset, diagonal), input, false)"]
    gradient: d_input = tril(grad, diagonal)
  triu:
    <<: *tril
    decomposition: [*diagonal_offset, "result = where(ge(offset, diagonal), input, false)"]
    gradient: d_input = triu(grad, diagonal)
