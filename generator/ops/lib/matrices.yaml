title: Vectors and matrices

shared:
  - &fill_diagonal  # of the matrices `x`, with `values`, which are padded to one for each row
    - top = min(max(-offset, 0), size(x, -2))
    - values = unsqueeze(pad(values, [top, size(x, -2) - top - size(values, -1)]), -1)
    - offsets = arange(size(x, -1)) - unsqueeze(arange(size(x, -2)), 1)
    - result = movedim(where(eq(offsets, offset), values, x), [-2, -1], [dim1, dim2])
  - &last_two {if dim is None: "dim = [-2, -1]"}

ops:
  inner:
    signature: input, other
    examples: ["f5x3, f2x3", "f5, f"]
    as:
      if input.ndim:
        if other.ndim: result = tensordot(input, other, -1, -1)
        else: &scaled result = input * other
      else: *scaled
  vdot:
    signature: input, other
    examples: ["z5, z5"]
    as: [&conjugate {if input.is_complex: input = conj(input)}, "result = dot(input, other)"]
  vecdot:
    signature: "input|x, other|y, *, dim: int = -1"
    examples: ["f5x3, f3"]
    as: [*conjugate, "result = sum(input * other, dim)"]
  addr:
    signature: "input, vec1, vec2, *, beta: number = 1, alpha: number = 1"
    examples: ["f3, f5, f3, beta=0.5"]
    as: result = addmm(input, unsqueeze(vec1, 1), unsqueeze(vec2, 0), beta=beta, alpha=alpha)
  cross:
    signature: "input, other, dim: int = None"
    examples: ["f5x3, f1x3", "f3x3, f3x3, 0"]
    note: It needs `dim` unless just one dimension has size 3.
    infer: infer_cross
    rule: linear input; linear other
    decomposition: result = roll(input * roll(other, -1, dim) - roll(input, -1, dim) * other, -1, dim)
  kron:
    signature: input, other
    examples: ["f3x2, f2x5", "f3, f2"]
    note: Of vectors and matrices.
    as:
      - blocks = einsum('ij,kl->ikjl', atleast_2d(input), atleast_2d(other))
      - result = flatten(flatten(blocks, 2), 0, 1)
      - if not input.ndim is 2:
          if not other.ndim is 2: result = squeeze(result, 0)
  multi_dot:
    signature: "tensors: tensors"
    examples: ["[f5x3, f3x2, f2]"]
    note: It multiplies from left to right.
    infer: infer_multi_dot
  block_diag:
    signature: "tensors: tensors"
    examples: ["f2x3, f, f2"]
    infer: infer_block_diag
  cartesian_prod:
    signature: "tensors: tensors"
    examples: ["f3, f2, f2"]
    infer: infer_cartesian_prod
  diag_embed:
    signature: "input, offset: int = 0, dim1: int = -2, dim2: int = -1"
    examples: ["f5x3", "f2x3, -1, 0, 2"]
    as:
      - n = size(input, -1) + max(offset, -offset)
      - x = new_zeros(input, [n, n])
      - values = input
      - *fill_diagonal
  diagonal_scatter:
    signature: "input, src, offset: int = 0, dim1: int = 0, dim2: int = 1"
    examples: ["f5x4x3, f3x3, 1"]
    as:
      - x = movedim(input, [dim1, dim2], [-2, -1])
      - n = max(min(size(x, -2) + min(offset, 0), size(x, -1) - max(offset, 0)), 0)
      - values = unflatten(src, -1, [n])
      - *fill_diagonal
  diag:
    signature: "input, diagonal: int = 0"
    examples: ["f5", "f5x3, -1"]
    as:
      if input.ndim is 1: result = diag_embed(input, diagonal)
      else: result = diagonal(input, diagonal)
  linalg_diagonal:
    aliases: linalg.diagonal
    signature: "input|A, offset: int = 0, dim1: int = -2, dim2: int = -1"
    examples: ["f3x4x5"]
    as: result = diagonal(input, offset, dim1, dim2)
  diagflat: {signature: "input, offset: int = 0", examples: ["f2x2"], as: "result = diag(flatten(input), offset)"}
  matrix_norm:
    - signature: "input: float, ord: fro = 'fro', dim: ints = None, keepdim: bool = false, *,
                  dtype: dtype = None"
      examples: ["f2x5x3"]
      as: [*last_two, "result = norm(input, 2, dim, keepdim, dtype=dtype)"]
    - signature: "input: float, ord: number, dim: ints = None, keepdim: bool = false, *,
                  dtype: dtype = None"
      examples: ["f5x3, 1", "f2x5x3, -inf, [0, 2], true"]
      note: Not of singular values.
      as:
        - *last_two
        - rows, columns = dim
        - if ord is 1: &of_columns sums = norm(input, 1, rows, true, dtype=dtype)
          if ord is -1: *of_columns
          if ord is inf: &of_rows sums = norm(input, 1, columns, true, dtype=dtype)
          if ord is -inf: *of_rows
        - if ord is 1: &largest result = amax(sums, dim, keepdim)
          if ord is inf: *largest
          if ord is -1: &smallest result = amin(sums, dim, keepdim)
          if ord is -inf: *smallest
      infer: refuse_singular_values
  linalg_norm:
    - signature: "input: float, ord: fro, dim: ints = None, keepdim: bool = false, *, dtype: dtype = None"
      examples: ["f5x3, 'fro'"]
      as: result = matrix_norm(input, ord, dim, keepdim, dtype=dtype)
    - signature: "input: float, ord: number = None, dim: ints = None, keepdim: bool = false, *,
                  dtype: dtype = None"
      examples: ["f5x3, 1", "f5x3, 1, 0", "f5x3"]
      infer: infer_linalg_norm
  renorm:
    signature: "input: float, p: number, dim: int, maxnorm: number"
    examples: ["f5x3x2, 2, 1, 3"]
    as:
      - x = movedim(input, dim, -1)
      - norms = norm(flatten(x, 0, -2), p, 0)
      - scale = where(gt(norms, maxnorm), maxnorm / (norms + 1e-7), 1)
      - result = movedim(x * scale, -1, dim)
