title: Mathematical functions

shared:
  - &function {signature: input, examples: ["f5x6"], infer: infer_elementwise, variant: FLOATING}
  - &increasing {<<: *function, rule: monotone input}
  - &of_positive {<<: *function, domain: [0.25, 2]}
  - &of_fraction {<<: *function, domain: [-0.9, 0.9]}

ops:
  exp:
    <<: *increasing
    examples: ["f5x6", "z5"]
    as: {if input.is_complex: "result = polar(exp(real(input)), imag(input))"}
    unary: exp
    gradient: d_input = grad * result
  exp2: {<<: *increasing, unary: exp2, gradient: d_input = grad * result * 0.6931471805599453}
  expm1: {<<: *increasing, unary: expm1, gradient: d_input = grad * (result + 1)}
  log:
    <<: *of_positive
    as: {if input.is_complex: "result = complex(log(abs(input)), angle(input))"}
    unary: log
    gradient: d_input = grad / input
  log2: {<<: *of_positive, unary: log2, gradient: d_input = grad / (input * 0.6931471805599453)}
  log10: {<<: *of_positive, unary: log10, gradient: d_input = grad / (input * 2.302585092994046)}
  log1p: {<<: *of_positive, unary: log1p, gradient: d_input = grad / (input + 1)}
  sqrt: {<<: *of_positive, unary: sqrt, gradient: d_input = grad / (2 * result)}
  rsqrt:
    <<: *of_positive
    decomposition: result = 1 / sqrt(input)
    gradient: d_input = grad * (-0.5 * result ** 3)
  sin: {<<: *function, unary: sin, gradient: d_input = grad * cos(input)}
  cos: {<<: *function, unary: cos, gradient: d_input = grad * -sin(input)}
  tan: {<<: *function, domain: [-1.25, 1.25], unary: tan,
        gradient: d_input = grad * (1 + square(result))}
  asin: {<<: *of_fraction, aliases: arcsin, unary: asin,
         gradient: d_input = grad * rsqrt(1 - square(input))}
  acos: {<<: *of_fraction, aliases: arccos, unary: acos,
         gradient: d_input = grad * -rsqrt(1 - square(input))}
  atan: {<<: *increasing, aliases: arctan, unary: atan,
         gradient: d_input = grad / (1 + square(input))}
  sinh: {<<: *increasing, unary: sinh, gradient: d_input = grad * cosh(input)}
  cosh: {<<: *function, unary: cosh, gradient: d_input = grad * sinh(input)}
  tanh: {<<: *increasing, unary: tanh, gradient: "d_input = tanh_backward(grad, result)"}
  asinh: {<<: *increasing, aliases: arcsinh, unary: asinh,
          gradient: d_input = grad * rsqrt(square(input) + 1)}
  acosh: {<<: *function, aliases: arccosh, domain: [1.25, 4], unary: acosh,
          gradient: d_input = grad * rsqrt(square(input) - 1)}
  atanh: {<<: *of_fraction, aliases: arctanh, unary: atanh,
          gradient: d_input = grad / (1 - square(input))}
  erf: {<<: *increasing, unary: erf,
        gradient: d_input = grad * (1.1283791670955126 * exp(-square(input)))}
  erfc: {<<: *function, unary: erfc,
         gradient: d_input = grad * (-1.1283791670955126 * exp(-square(input)))}
  logit:
    <<: *function
    signature: "input, eps: number = None"
    domain: [0.1, 0.9]
    decomposition:
      - if not eps is None: input = where(lt(input, eps), eps, clamp(input, max=1 - eps))
      - result = log(input / (1 - input))
  xlogy:
    <<: *function
    signature: "input: operand, other: operand"
    examples: ["f5x6, 2.5", "2, p6"]
    formula: x_log_y
    gradient:
      - d_input = xlogy(grad, other)
      - d_other = grad * input / other
  logaddexp:
    signature: "input: float, other: float"
    examples: ["f5x6, f6"]
    infer: infer_elementwise
    decomposition:
      - top = maximum(input, other)
      - result = where(isinf(top), top, top + log1p(exp(-abs(input - other))))
    gradient: [d_input = grad * sigmoid(input - other), d_other = grad * sigmoid(other - input)]
