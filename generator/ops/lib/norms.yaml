title: Softmax and norms

shared:
  - &shifted
    - max = amax(input, dim, true)
    - x = input - max
    - sum = sum(exp(x), dim, true)
  - &centred ["sum = sum(input, dims, true)", x = input - sum / count]
  - &affine
    if weight: result = result * weight
    if bias: result = result + bias
  - &affine_per_channel
    - if weight: weight = reshape(weight, channel_shape)
      if bias: bias = reshape(bias, channel_shape)
    - *affine
  - &weighted_grad [g = grad, {if weight: g = grad * weight}]
  - &inverse_rms [means = sums / count, "r = rsqrt(select(means, -1, 0) + eps)"]
  - &with_weight_grad
    - result = dx
    - if weight: result = [dx, sum_to_size(grad * x * r, weight.shape)]
  - &across_batch
    - dims = [0, 2, 3]
    - if input.ndim is 2: dims = 0
      if input.ndim is 3: dims = [0, 2]
      if input.ndim is 5: dims = [0, 2, 3, 4]

ops:
  softmax: &softmax
    signature: &softmax_signature "input, dim: int = None, dtype: dtype = None"
    examples: ["f5x6, 1", "f3x5x4, 0"]
    infer: infer_softmax
    decomposition: [*shifted, result = exp(x) / sum]
    gradient: d_input = softmax_backward(grad, result, dim)
  log_softmax:
    <<: *softmax
    decomposition: [*shifted, result = x - log(sum)]
    gradient: d_input = log_softmax_backward(grad, result, dim)
  safe_softmax:
    <<: *softmax
    aliases: _safe_softmax
    note: As `softmax`, but a row that is all `-inf` gives zeros.
    decomposition:
      - max = amax(input, dim, true)
      - e = exp(input - where(eq(max, -inf), 0, max))
      - sum = sum(e, dim, true)
      - result = e / where(eq(sum, 0), 1, sum)
  softmin:
    signature: *softmax_signature
    examples: ["f5x6, 1"]
    as: result = softmax(-input, dim, dtype)
  layer_norm:
    signature: "input: float, normalized_shape: sizes, weight: float = None, bias: float = None,
                eps: number = 1e-5"
    examples: ["f5x6, [6], f6, f6", "f3x5x4, [5, 4]"]
    infer: infer_trailing_norm
    variant: CENTRED
    decomposition:
      - *centred
      - squares = sum(square(x), dims, true)
      - result = x * rsqrt(squares / count + eps)
      - *affine
    gradient:
      - if weight: d_input, d_weight = layer_norm_backward(grad, input, normalized_shape, weight, eps)
        else: d_input = layer_norm_backward(grad, input, normalized_shape, None, eps)
      - d_bias = grad
  rms_norm:
    signature: "input: float, normalized_shape: sizes, weight: float = None, eps: number = None"
    examples: ["f5x6, [6], f6", "f3x5x4, [5, 4], eps=0.1"]
    infer: infer_trailing_norm
    decomposition:
      - squares = sum(square(input), dims, true)
      - result = input * rsqrt(squares / count + eps)
      - if weight: result = result * weight
    gradient:
      if weight: d_input, d_weight = rms_norm_backward(grad, input, normalized_shape, weight, eps)
      else: d_input = rms_norm_backward(grad, input, normalized_shape, None, eps)
  batch_norm:
    signature: "input: float, running_mean: float = None, running_var: float = None,
                weight: float = None, bias: float = None, training: bool = false,
                momentum: number = 0.1, eps: number = 1e-5"
    examples: ["f3x5x4, f5, f5, f5, f5", "f3x5x4, None, None, f5, training=true"]
    note: "`batch_norm_update` gives the next running statistics."
    infer: infer_channel_norm
    variant: 2
    decomposition: &channel_norm
      - if count_varies: count = sum(ones_like(input, dtype='i64'), dims, true)
      - if measures: [*centred, "squares = sum(square(x), dims, true)", variance = squares / count]
        else:
          - x = input - reshape(running_mean, channel_shape)
          - variance = reshape(running_var, channel_shape)
      - result = x * rsqrt(variance + eps)
      - *affine_per_channel
  batch_norm_update:
    signature: "input: float, running_mean: float, running_var: float, momentum: number = 0.1"
    examples: ["f3x5x4, f5, f5"]
    note: The next values of the two, for `updates`.
    as:
      - *across_batch
      - spread, centre = var_mean(type_as(input, running_mean), dims)
      - result = [lerp(running_mean, centre, momentum), lerp(running_var, spread, momentum)]
  native_batch_norm:
    signature: "input: float, weight: float = None, bias: float = None, running_mean: float = None,
                running_var: float = None, training: bool = true, momentum: number = 0.1,
                eps: number = 1e-5"
    examples: ["f3x5x4, f5, f5"]
    note: Also gives the batch's mean and inverse standard deviation.
    as:
      - *across_batch
      - spread, centre = var_mean(input, dims, correction=0)
      - output = batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
      - if training: result = [output, centre, rsqrt(spread + eps)]
        else: result = [output, new_zeros(input, [0]), new_zeros(input, [0])]
  instance_norm:
    signature: "input: float, running_mean: float = None, running_var: float = None,
                weight: float = None, bias: float = None, use_input_stats: bool = true,
                momentum: number = 0.1, eps: number = 1e-5"
    examples: ["f3x5x4, weight=f5, bias=f5"]
    infer: infer_channel_norm
    variant: 3
    decomposition: *channel_norm
  group_norm:
    signature: "input: float, num_groups: int, weight: float = None, bias: float = None,
                eps: number = 1e-5"
    examples: ["f3x6x4, 3, f6, f6", "f2x4x5x3, 2"]
    infer: infer_group_norm
    decomposition:
      - groups = reshape(input, [size(input, 0), size(input, 1) // width, group_size])
      - result = reshape(layer_norm(groups, [group_size], eps=eps), input.shape)
      - *affine_per_channel
    techniques:
      statistics:
        splits: input space
        steps:
          - groups = unflatten(to(input, wide), 1, [num_groups, width])
          - centred = groups - all_reduce(mean(groups, dims, true))
          - variance = all_reduce(mean(square(centred), dims, true))
          - result = flatten(centred * rsqrt(variance + eps), 1, 2)
          - *affine_per_channel
          - result = to(result, narrow)
  normalize:
    signature: "input: float, p: number = 2, dim: ints = 1, eps: number = 1e-12"
    examples: ["f5x6"]
    as: result = input / clamp(norm(input, p, dim, true), eps)
  cosine_similarity:
    signature: "x1: float, x2: float, dim: int = 1, eps: number = 1e-8"
    examples: ["f5x6, f5x6"]
    as:
      - both = x1 * x2
      - a = clamp(norm(expand_as(x1, both), 2, dim), eps)
      - result = sum(both, dim) / (a * clamp(norm(expand_as(x2, both), 2, dim), eps))
  softmax_backward: &softmax_backward
    signature: "grad: float, output: float, dim: int"
    examples: ["f5x6, f5x6, 1"]
    infer: infer_softmax
    variant: true
    decomposition: ["sum = sum(grad * output, dim, true)", result = output * (grad - sum)]
  log_softmax_backward:
    <<: *softmax_backward
    decomposition: ["sum = sum(grad, dim, true)", result = grad - exp(output) * sum]
  layer_norm_backward: &layer_norm_backward
    signature: "grad: float, input: float, normalized_shape: sizes, weight: float = None,
                eps: number = None"
    examples: ["f5x6, f5x6, [6], f6", "f3x5x4, f3x5x4, [5, 4]"]
    note: The gradient of `input` and, if there is one, that of `weight`.
    infer: infer_trailing_norm
    variant: CENTRED | BACKWARD
    decomposition:
      - *centred
      - *weighted_grad
      - sums = stack([sum(square(x), dims, true), sum(x * g, dims, true), sum(g, dims, true)], -1)
      - *inverse_rms
      - dx = r * (g - select(means, -1, 2) - x * square(r) * select(means, -1, 1))
      - *with_weight_grad
  rms_norm_backward:
    <<: *layer_norm_backward
    variant: BACKWARD
    decomposition:
      - x = input
      - *weighted_grad
      - sums = stack([sum(square(x), dims, true), sum(x * g, dims, true)], -1)
      - *inverse_rms
      - dx = r * (g - x * square(r) * select(means, -1, 1))
      - *with_weight_grad
