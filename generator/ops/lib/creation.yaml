title: Creation

shared:
  - &full {signature: "size: sizes, *, dtype: dtype = None", infer: infer_full, kernel: fill}
  - &own_dtype {if not dtype: dtype = input.dtype}

ops:
  zeros: {<<: *full, aliases: empty, examples: ["[5, 6]"]}
  ones: {<<: *full, examples: ["5, 6, dtype='i32'"], variant: 1}
  full:
    <<: *full
    signature: "size: sizes, fill_value: extent, *, dtype: dtype = None"
    examples: ["[5, 6], 1.5", "[5], 2", "[], true"]
  zeros_like:
    aliases: empty_like
    signature: "input: like, *, dtype: dtype = None"
    examples: ["f5x6"]
    as: [*own_dtype, "result = full(input.shape, 0, dtype=dtype)"]
  ones_like:
    signature: "input: like, *, dtype: dtype = None"
    examples: ["i5x6"]
    as: [*own_dtype, "result = full(input.shape, 1, dtype=dtype)"]
  full_like:
    signature: "input: like, fill_value: extent, *, dtype: dtype = None"
    examples: ["f5x6, 2"]
    as: [*own_dtype, "result = full(input.shape, fill_value, dtype=dtype)"]
  new_zeros:
    aliases: new_empty
    signature: "input: like, size: sizes, *, dtype: dtype = None"
    examples: ["f5, [3, 4]"]
    as: [*own_dtype, "result = full(size, 0, dtype=dtype)"]
  new_ones:
    signature: "input: like, size: sizes, *, dtype: dtype = None"
    examples: ["f5, [3, 4]"]
    as: [*own_dtype, "result = full(size, 1, dtype=dtype)"]
  new_full:
    signature: "input: like, size: sizes, fill_value: extent, *, dtype: dtype = None"
    examples: ["f5, [3, 4], 2"]
    as: [*own_dtype, "result = full(size, fill_value, dtype=dtype)"]
  tensor:
    signature: "data: extent, *, dtype: dtype = None"
    examples: ["1.5"]
    note: Of one number.
    as: result = full([], data, dtype=dtype)
  arange:
    - signature: "end: extent, *, dtype: dtype = None"
      examples: ["7", "5, dtype='f32'"]
      infer: infer_arange
      kernel: count_up
    - signature: "start: extent, end: extent, step: number = 1, *, dtype: dtype = None"
      examples: ["2, 12, 2", "1, -1, -0.3"]
      infer: infer_arange
      kernel: count_up
  linspace:
    signature: "start: operand, end: operand, steps: int, *, dtype: dtype = None"
    examples: ["0, 1, 7", "f, 2, 5"]
    as:
      - shares = linspace(0, 1, steps)
      - if start.dtype: &between result = to(start * (1 - shares) + end * shares, dtype)
        else:
          if end.dtype: *between
    infer: infer_linspace
    kernel: count_up
  logspace:
    signature: "start: operand, end: operand, steps: int, base: number = 10, *, dtype: dtype = None"
    examples: ["0, 1, 5"]
    as: result = to(base ** linspace(start, end, steps), dtype)
  eye:
    signature: "n: size, m: size = None, *, dtype: dtype = None"
    examples: ["5, 6"]
    infer: infer_eye
    kernel: eye
  size:
    signature: "input: like, dim: int = None"
    note: A number, or the list of all the sizes. It is no step of the plan.
    infer: infer_size
  positions:
    signature: "input, dim: ints = None"
    examples: ["f5x6, 1", "f5x6"]
    note: The row-major index of each element among the dimensions `dim`; the others get size 1.
    infer: infer_positions
    kernel: positions
    knows_complex: true
