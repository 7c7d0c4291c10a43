title: Slices and padding

ops:
  slice:
    signature: "input, dim: int = 0, start: size = None, end: size = None, step: int = 1"
    examples: ["f5x6, 1, 1, 5, 2", "f5x6, 0, 0, 9", "f5x6, 0, -1", "f5x6, 1, 4, 2", "f5x6, 1, 3", "f2x12, 1, 1, 12, 2"]
    note: "`input[start:end:step]` along `dim`."
    infer: infer_slice
    strided: true
    kernel: slice
    gradient: &slice_gradient d_input = slice_scatter(zeros_like(input), grad, dim, start, end, step)
  narrow:
    signature: "input, dim: int, start: size, length: size"
    examples: ["f5x6, 1, 2, 3", "f5x6, 0, -2, 2"]
    infer: infer_narrow
    strided: true
    kernel: slice
    gradient: *slice_gradient
  slice_scatter:
    signature: "input, src, dim: int = 0, start: size = None, end: size = None, step: int = 1"
    examples: ["f5x6, f5x2, 1, 1, 5, 2", "f5x6, f5x3, 1, 3", "f2x12, f2x6, 1, 1, 12, 2"]
    infer: infer_slice_scatter
    rule: moves input+src
    kernel: slice_scatter
    gradient:
      - d_input = slice_scatter(grad, zeros_like(src), dim, start, end, step)
      - d_src = slice(grad, dim, start, end, step)
  diagonal:
    signature: "input, offset: int = 0, dim1: int = 0, dim2: int = 1"
    examples: ["f5x4x3", "f3x4x5, 1, 2, 1"]
    as:
      - x = movedim(input, [dim1, dim2], [-2, -1])
      - top = max(-offset, 0)
      - left = max(offset, 0)
      - n = max(min(size(x, -2) - top, size(x, -1) - left), 0)
      - result = einsum('...ii->...i', slice(slice(x, -2, top, top + n), -1, left, left + n))
  unfold_copy:
    signature: "input, dimension: int, size: int, step: int"
    examples: ["f5x7, 1, 3, 2", "f7x5, 0, 2, 3"]
    note: The Tensor method `unfold`.
    as:
      - starts = arange(0, size(input, dimension) - size + 1, step)
      - rows = index(movedim(input, dimension, 0), [unsqueeze(starts, 1) + arange(size)])
      - if not input.ndim: result = expand(input, size)
        else:
          result = movedim(movedim(rows, 1, -1), 0, dimension - input.ndim * (dimension // input.ndim))
  pad:
    signature: "input, pad: sizes, mode: constant|reflect|replicate|circular = 'constant',
                value: number = None"
    examples: ["f5x6, [1, 2]", "f5x6, [2, -1], value=1.5", "f3x4x5, [2, 1, 0, 3], 'reflect'",
               "f5x6, [-1, 2], 'replicate'", "f5x6, [2, -1], 'circular'",
               "f5x6, [0, 0, -1, 0], value=2"]
    infer: infer_pad
    kernel: pad
    gradient: d_input = pad_backward(grad, pad, mode)
  pad_backward:
    signature: "grad, pad: sizes, mode: constant|reflect|replicate|circular = 'constant'"
    examples: ["f5x6, [1, 2]", "f5x7, [1, 2], 'reflect'"]
    infer: infer_pad
    variant: true
    kernel: pad
