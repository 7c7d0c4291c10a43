title: Matrix products

shared:
  - &product {kernel: contract, differentiate: differentiate_contraction}
  - &fixed {<<: *product, infer: infer_fixed_product}

ops:
  linear:
    <<: *product
    signature: input, weight, bias = None
    examples: ["f3x5x4, f6x4, f6", "f5x3, f4x3", "f5x3, f3", "z2x3, z4x3, z4"]
    infer: infer_linear
  matmul:
    <<: *product
    signature: input, other
    examples: ["f3x5x4, f4x6", "f2x1x5x3, f3x3x2", "f5, f2x5x3", "f5x3, f3", "f5, f5"]
    infer: infer_matmul
  einsum:
    <<: *product
    signature: "equation: str, operands: tensors"
    examples: ["'bij,bjk->bik', f3x5x4, f3x4x2", "'bi,ij,bj->b', f5x3, f3x4, f5x4", "'ij->ji', f5x3",
               "'ii->i', f5x5", "'ij,k->k', f5x3, f4", "'...i,...i', f5x1x3, f4x3",
               "'ij,ij->', f5x1, f5x3"]
    infer: infer_einsum
  tensordot:
    - <<: *product
      signature: "a, b, dims_a: ints, dims_b: ints"
      examples: ["f5x3x2, f2x4x5, [2, 0], [0, -1]"]
      infer: infer_tensordot
    - <<: *product
      signature: "a, b, dims: int = 2"
      examples: ["f5x3x2, f3x2x4", "f5, f3, 0"]
      infer: infer_tensordot
  mm: {<<: *fixed, signature: "input, mat2", examples: ["f5x3, f3x4"], variant: MM}
  bmm: {<<: *fixed, signature: "input, mat2", examples: ["f3x5x4, f3x4x2"], variant: BMM}
  mv: {<<: *fixed, signature: "input, vec", examples: ["f5x3, f3"], variant: MV}
  dot: {<<: *fixed, signature: "input, other|tensor", examples: ["f5, f5"], variant: DOT}
  outer:
    <<: *fixed
    aliases: ger
    signature: "input, vec2"
    examples: ["f5, f3", "f5, i3"]
    infer: infer_outer
    variant: OUTER
  addmm:
    <<: *fixed
    signature: "input, mat1, mat2, *, beta: number = 1, alpha: number = 1"
    examples: ["f4, f5x3, f3x4", "f5x1, f5x3, f3x4, beta=0.5, alpha=2"]
    variant: MM
  addmv:
    <<: *fixed
    signature: "input, mat, vec, *, beta: number = 1, alpha: number = 1"
    examples: ["f5, f5x3, f3"]
    variant: MV
  baddbmm: &baddbmm
    <<: *fixed
    signature: "input, batch1, batch2, *, beta: number = 1, alpha: number = 1"
    examples: ["f3x1x2, f3x5x4, f3x4x2, alpha=0.5"]
    variant: BMM
  addbmm: {<<: *baddbmm, examples: ["f5x2, f3x5x4, f3x4x2"], variant: SUMMED_BMM}
  bilinear:
    <<: *product
    signature: input1, input2, weight, bias = None
    examples: ["f5x3, f5x2, f4x3x2, f4"]
    infer: infer_bilinear
  trace:
    signature: input
    examples: ["f5x4"]
    as:
      - n = min(size(input, 0), size(input, 1))
      - result = sum(einsum('ii->i', narrow(narrow(input, 0, 0, n), 1, 0, n)))
  grouped_mm:
    aliases: _grouped_mm
    signature: "input|mat_a: float, weight|mat_b: float, offs: index"
    examples: ["f7x4, f3x4x5, i3"]
    note: Group `g` is the rows from `offs[g - 1]` up to `offs[g]`, and is multiplied by `weight[g]`.
      Rows past the last group give 0.
    infer: infer_grouped
    rule: linear input; linear weight
    kernel: multiply_groups
    gradient:
      - d_input = grouped_mm(grad, transpose(weight, 1, 2), offs)
      - d_weight = grouped_mm_backward(grad, input, offs)
  grouped_mm_backward:
    signature: "grad: float, input: float, offs: index"
    examples: ["f7x5, f7x4, i3"]
    infer: infer_grouped
    variant: true
    rule: linear grad; linear input
    kernel: multiply_groups
