title: Activations

shared:
  - &activation {signature: "input: float", examples: ["f5x6"], infer: infer_elementwise}
  - &in_place {<<: *activation, signature: "input: float, inplace: bool = false"}
  - &with_alpha {<<: *activation, signature: "input: float, alpha: number = 1, inplace: bool = false"}
  - &shrink {<<: *activation, signature: "input: float, lambd: number = 0.5"}
  - &gate {signature: "input: float, dim: int = -1", examples: ["f5x6", "f6x5, 0"], infer: infer_gate}
  - &backward
    signature: "grad: float, output"
    examples: ["f5x6, f5x6"]
    infer: infer_elementwise
    rule: linear grad
  - &normal_cdf
    if approximate is none: cdf = 0.5 + 0.5 * erf(input * 0.7071067811865476)
    else: cdf = 0.5 + 0.5 * tanh(0.7978845608028654 * (input + 0.044715 * input ** 3))

ops:
  relu:
    signature: "input, inplace: bool = false"
    examples: ["f5x6", "i5x6"]
    infer: infer_elementwise
    variant: NUMERIC
    rule: monotone input
    decomposition: result = clamp(input, 0)
    gradient: d_input = relu_backward(grad, result)
  gelu:
    signature: "input: float, approximate: none|tanh = 'none'"
    examples: ["f5x6", "f5x6, approximate='tanh'"]
    infer: infer_elementwise
    decomposition: [*normal_cdf, result = input * cdf]
    gradient: d_input = gelu_backward(grad, input, approximate)
  silu:
    <<: *in_place
    decomposition: result = input * sigmoid(input)
    gradient: d_input = silu_backward(grad, input)
  sigmoid:
    <<: *activation
    aliases: expit
    signature: input
    variant: FLOATING
    rule: monotone input
    decomposition: result = 1 / (1 + exp(-input))
    gradient: d_input = sigmoid_backward(grad, result)
  relu6:
    signature: "input: float, inplace: bool = false"
    examples: ["f5x6"]
    as: result = hardtanh(input, 0, 6)
  hardtanh:
    <<: *activation
    signature: "input: float, min_val: number = -1, max_val: number = 1, inplace: bool = false"
    rule: monotone input
    decomposition: result = clamp(input, min_val, max_val)
    gradient: d_input = grad * logical_and(gt(input, min_val), lt(input, max_val))
  leaky_relu:
    <<: *activation
    signature: "input: float, negative_slope: number = 0.01, inplace: bool = false"
    decomposition: result = where(gt(input, 0), input, input * negative_slope)
  prelu:
    signature: "input: float, weight: float"
    examples: ["f3x5x4, f5", "f5x6, f1"]
    infer: infer_prelu
    decomposition: result = where(gt(input, 0), input, input * reshape(weight, channel_shape))
  rrelu:
    signature: "input: float, lower: number = 0.125, upper: number = 1 / 3, training: bool = false,
                generator: none = None"
    examples: ["f5x6", "f5, training=true"]
    as:
      if training: result = where(gt(input, 0), input, input * (lower + (upper - lower) * rand_like(input)))
      else: result = leaky_relu(input, (lower + upper) / 2)
  elu:
    <<: *with_alpha
    decomposition: result = where(gt(input, 0), input, alpha * expm1(where(gt(input, 0), 0, input)))
  celu: {<<: *with_alpha, decomposition: result = alpha * elu(input / alpha)}
  selu: {<<: *in_place, decomposition: "result = 1.0507009873554805 * elu(input, 1.6732632423543772)"}
  softplus:
    <<: *activation
    signature: "input: float, beta: number = 1, threshold: number = 20"
    decomposition:
      - x = input * beta
      - result = where(gt(x, threshold), input, log1p(exp(x)) / beta)
    gradient:
      - x = input * beta
      - d_input = where(gt(x, threshold), grad, grad * sigmoid(x))
  mish: {<<: *in_place, decomposition: result = input * tanh(softplus(input))}
  hardsigmoid: {<<: *in_place, decomposition: result = relu6(input + 3) / 6}
  hardswish: {<<: *in_place, decomposition: result = input * hardsigmoid(input)}
  logsigmoid: {<<: *activation, aliases: log_sigmoid, decomposition: result = -softplus(-input)}
  softsign: {<<: *activation, decomposition: result = input / (1 + abs(input))}
  tanhshrink: {<<: *activation, decomposition: result = input - tanh(input)}
  softshrink:
    <<: *shrink
    decomposition: result = where(le(abs(input), lambd), 0, input - sign(input) * lambd)
  hardshrink: {<<: *shrink, decomposition: "result = where(le(abs(input), lambd), 0, input)"}
  threshold:
    signature: "input, threshold: number, value: number, inplace: bool = false"
    examples: ["f5x6, 0.25, 2"]
    infer: infer_elementwise
    decomposition: result = where(le(input, threshold), value, input)
  glu: {<<: *gate, decomposition: ["a, b = chunk(input, 2, dim)", result = a * sigmoid(b)]}
  swiglu:
    <<: *gate
    note: "`silu(a) * b`, where `a` and `b` are the halves of `dim`."
    decomposition: ["a, b = chunk(input, 2, dim)", result = silu(a) * b]
  relu_backward: {<<: *backward, decomposition: "result = where(le(output, 0), 0, grad)"}
  gelu_backward:
    <<: *backward
    signature: "grad: float, input, approximate: none|tanh = 'none'"
    examples: ["f5x6, f5x6", "f5x6, f5x6, 'tanh'"]
    decomposition:
      - *normal_cdf
      - if approximate is none: slope = 0.3989422804014327 * exp(-0.5 * square(input))
        else: slope = 1.5957691216057308 * cdf * (1 - cdf) * (1 + 0.134145 * square(input))
      - result = grad * (cdf + input * slope)
  silu_backward:
    <<: *backward
    signature: "grad: float, input"
    decomposition: [s = sigmoid(input), result = grad * s * (1 + input * (1 - s))]
  sigmoid_backward: {<<: *backward, decomposition: result = grad * output * (1 - output)}
  tanh_backward: {<<: *backward, decomposition: result = grad * (1 - square(output))}
