title: Reductions

shared:
  - &reduction
    signature: "input, dim: ints = None, keepdim: bool = false"
    examples: &over_dims ["f5x6, 1", "f3x5x4, [0, -1], keepdim=true", "f5x3"]
    infer: infer_reduction
    kernel: reduce
  - &variance_signature
    "input: float, dim: ints = None, unbiased: bool = None, keepdim: bool = false, *,
     correction: number = None"
  - &keep_dims  # gives `grad` and `result` the input's number of dimensions
    if not keepdim: ["grad = reshape(grad, kept)", "result = reshape(result, kept)"]
  - &share_among_hits d_input = grad / sum(hit, dims, true) * hit
  - &find_index  # of `best`. A NaN is the extreme of any lane that has one, though it equals nothing.
    - hit = logical_or(eq(input, best), isnan(input))
    - index = amin(where(hit, positions(input, dims), 2 ** 62), dims, true)
  - &squares
    - sum = sum(input, dims, true)
    - squares = sum(square(input - sum / count), dims, true)
  - &centred
    - *keep_dims
    - centred = input - mean(input, dims, true)
    - if count_varies: count = sum(ones_like(input, dtype='i64'), dims, true)

ops:
  sum: &sum
    <<: *reduction
    signature: "input, dim: ints = None, keepdim: bool = false, *, dtype: dtype = None"
    examples: [*over_dims, "b5x6, 0", "i5x6, 1"]
    variant: SG_SUM
    gradient: d_input = sum_backward(grad, input.shape, dims, keepdim)
  mean:
    <<: *sum
    examples: *over_dims
    variant: SG_AVG
    gradient: d_input = mean_backward(grad, input.shape, dims, keepdim)
  prod:
    <<: *reduction
    signature: "input, dim: int = None, keepdim: bool = false, *, dtype: dtype = None"
    examples: ["f5x6, 1", "f5x3", "f5x6, 0, true"]
    variant: SG_PROD
    gradient:
      - *keep_dims
      - zero = eq(input, 0)
      - rest = where(zero, 1, input)
      - alone = eq(sum(zero, dims, true), zero)
      - d_input = grad * (prod(rest, dim, true) / rest * alone)
  # A gradient finds the extreme again: a result that was pinned partial may have been rounded.
  amax: &amax
    <<: *reduction
    examples: [*over_dims, "i5x3, 1", "b5x3, 1"]
    variant: SG_MAX
    gradient: [*keep_dims, "hit = eq(input, amax(input, dims, true))", *share_among_hits]
  amin:
    <<: *amax
    variant: SG_MIN
    gradient: [*keep_dims, "hit = eq(input, amin(input, dims, true))", *share_among_hits]
  all: {<<: *reduction, examples: ["b5x3, 1", "i5x3"], variant: SG_ALL, no_gradient: true}
  any: {<<: *reduction, examples: ["b5x3, 1", "i5x3"], variant: SG_ANY, no_gradient: true}
  max:
    - {signature: input, examples: ["f5x6"], as: result = amax(input)}
    - {signature: "input, other", examples: ["f5x6, f6"], as: "result = maximum(input, other)"}
    - &max_along
      signature: "input, dim: int, keepdim: bool = false"
      examples: ["f5x6, 1", "f5x6, 0, true"]
      infer: infer_position
      variant: SG_MAX | WITH_VALUES
      decomposition: ["best = amax(input, dims, true)", *find_index, "result = [best, index]"]
      gradient:
        - *keep_dims
        - if not keepdim: indices = reshape(indices, kept)
        - d_input = gather_backward(grad, input.shape, dim, indices)
  min:
    - {signature: input, examples: ["f5x6"], as: result = amin(input)}
    - {signature: "input, other", examples: ["f5x6, f6"], as: "result = minimum(input, other)"}
    - <<: *max_along
      variant: SG_MIN | WITH_VALUES
      decomposition: ["best = amin(input, dims, true)", *find_index, "result = [best, index]"]
  argmax: &argmax
    signature: "input, dim: int = None, keepdim: bool = false"
    examples: ["f5x6, 1", "i5x6, 0, true", "f3x5"]
    infer: infer_position
    variant: SG_MAX
    decomposition: ["best = amax(input, dims, true)", *find_index, result = index]
  argmin:
    <<: *argmax
    variant: SG_MIN
    decomposition: ["best = amin(input, dims, true)", *find_index, result = index]
  aminmax:
    signature: "input, *, dim: int = None, keepdim: bool = false"
    examples: ["f5x6, dim=1"]
    as: result = [amin(input, dim, keepdim), amax(input, dim, keepdim)]
  count_nonzero:
    signature: "input, dim: ints = None"
    examples: ["i5x6, 1"]
    as: result = sum(ne(input, 0), dim)
  nansum:
    signature: "input, dim: ints = None, keepdim: bool = false"
    examples: ["f5x6, 1"]
    as: result = sum(where(isnan(input), 0, input), dim, keepdim)
  nanmean:
    signature: "input: float, dim: ints = None, keepdim: bool = false"
    examples: ["f5x6, 1"]
    as: result = nansum(input, dim, keepdim) / sum(eq(input, input), dim, keepdim)
  logsumexp:
    signature: "input, dim: ints, keepdim: bool = false"
    examples: ["f5x6, 1", "f3x5x4, [0, -1], keepdim=true"]
    infer: infer_logsumexp
    decomposition:
      - max = amax(input, dims, true)
      - shift = where(isinf(max), 0, max)
      - sum = sum(exp(input - shift), dims, true)
      - result = log(sum) + shift
    gradient: [*keep_dims, d_input = grad * exp(input - result)]
  var: &var
    signature: *variance_signature
    examples: [*over_dims, "f5x6, 0, correction=0"]
    infer: infer_variance
    decomposition: [*squares, result = identity(squares / (count - correction))]
    gradient: [*centred, d_input = 2 * grad / (count - correction) * centred]
  std:
    <<: *var
    decomposition: [*squares, result = sqrt(squares / (count - correction))]
    gradient:
      - *centred
      - d_input = where(eq(result, 0), 0, grad / result) / (count - correction) * centred
  var_mean:
    signature: *variance_signature
    examples: ["f5x6, 1"]
    as:
      - spread = var(input, dim, unbiased, keepdim, correction=correction)
      - result = [spread, mean(input, dim, keepdim)]
  std_mean:
    signature: *variance_signature
    examples: ["f5x6, 1"]
    as:
      - spread = std(input, dim, unbiased, keepdim, correction=correction)
      - result = [spread, mean(input, dim, keepdim)]
  norm:
    - aliases: vector_norm
      signature: "input: float, p: fro, dim: ints = None, keepdim: bool = false, *,
                  dtype: dtype = None"
      examples: ["f5x6, 'fro'"]
      as: result = norm(input, 2, dim, keepdim, dtype=dtype)
    - signature: "input: float, p|ord: number = 2, dim: ints = None, keepdim: bool = false, *,
                  dtype: dtype = None"
      examples: ["f5x6, 2, 1", "f5x6", "f5x6, 1, 0", "f5x6, inf, 1, true", "f5x6, -inf, 1",
                 "f5x6, 0, 1", "f5x6, 3, [0, 1]"]
      infer: infer_norm
      decomposition:
        if kind is root: ["sum = sum(abs(input) ** p, dims, true)", result = sum ** (1 / p)]
        if kind is count: result = sum(ne(input, 0), dims)
        if kind is sum: result = sum(abs(input), dims)
        if kind is max: result = amax(abs(input), dims)
        if kind is min: result = amin(abs(input), dims)
      gradient:
        - *keep_dims
        - grad = grad * sign(input)
        - size = abs(input)
        - if kind is root:
            - ratio = size / where(eq(result, 0), 1, result)
            - d_input = grad * where(eq(input, 0), 0, ratio ** (p - 1))
          if kind is sum: d_input = grad
          if kind is max: ["hit = eq(size, amax(size, dims, true))", *share_among_hits]
          if kind is min: ["hit = eq(size, amin(size, dims, true))", *share_among_hits]
  sum_to_size:
    signature: "input, size: sizes"
    examples: ["f3x5x4, [5, 1]"]
    infer: infer_sum_to_size
    variant: SG_SUM
    rule: linear input
    kernel: reduce
    gradient: d_input = expand(grad, input.shape)
  sum_backward: &sum_backward
    signature: "grad, size: sizes, dim: ints = None, keepdim: bool = false"
    examples: ["f5, [5, 6], 1", "f1x5x1, [3, 5, 4], [0, 2], true"]
    infer: infer_spread
    variant: SG_SUM
    rule: linear grad
    kernel: spread
  mean_backward: {<<: *sum_backward, variant: SG_AVG}
