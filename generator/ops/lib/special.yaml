title: Special functions

shared:
  - &function {signature: input, examples: ["f5"], infer: infer_elementwise, variant: FLOATING}
  - &of_positive {<<: *function, domain: [0.25, 4]}
  - &composite {signature: input, examples: ["f5"]}
  - &of_two {<<: *function, signature: "input: operand, other: operand", examples: ["f5x3, f3"]}
  - &polynomial
    signature: "input|x: operand, n: operand"
    examples: ["f5, 3"]
    infer: infer_polynomial
    formula: polynomial
    no_gradient: true

ops:
  deg2rad: {<<: *composite, as: result = input * (math.pi / 180)}
  rad2deg: {<<: *composite, as: result = input * (180 / math.pi)}
  isposinf: {<<: *composite, as: "result = eq(input, inf)"}
  isneginf: {<<: *composite, as: "result = eq(input, -inf)"}
  isreal:
    <<: *composite
    as:
      if input.is_complex: result = eq(imag(input), 0)
      else: result = ones_like(input, dtype='bool')
  signbit: {<<: *composite, as: "result = lt(copysign(1, input), 0)"}
  copysign:
    <<: *of_two
    formula: with_sign
    gradient: d_input = grad * sign(input) * sign(result)
  heaviside:
    signature: input, values
    examples: ["f5x3, f3"]
    as: result = where(eq(input, 0), values, gt(input, 0))
  ldexp: {signature: "input, other", examples: ["f5x3, f3"], as: result = input * exp2(other)}
  float_power:
    signature: "input: operand, exponent: operand"
    examples: ["p5, 1.5"]
    as:
      - if input.dtype: input = double(input)
        if exponent.dtype: exponent = double(exponent)
      - result = input ** exponent
  logaddexp2:
    signature: "input: float, other: float"
    examples: ["f5x3, f3"]
    as: result = logaddexp(input * log(2), other * log(2)) / log(2)
  sinc:
    <<: *composite
    as: ["x = where(eq(input, 0), 1, input) * math.pi", "result = where(eq(input, 0), 1, sin(x) / x)"]
  xlog1py:
    <<: *of_two
    examples: ["f5x3, p3"]
    formula: x_log1p_y
    gradient: ["d_input = xlog1py(grad, other)", d_other = grad * input / (other + 1)]
  entr:
    <<: *of_positive
    decomposition: result = where(lt(input, 0), -inf, -xlogy(input, input))
  ndtr: {<<: *composite, as: result = erfc(input * -sqrt(0.5)) / 2}
  log_ndtr:
    <<: *function
    decomposition:
      - x = input * sqrt(0.5)
      - result = where(lt(x, 0), log(erfcx(-x) / 2) - square(x), log1p(erfc(x) / -2))
    gradient: d_input = grad * exp(-result - square(input) / 2) / sqrt(2 * math.pi)
  erfcx:
    <<: *function
    unary: scaled_erfc
    gradient: d_input = grad * (2 * input * result - 2 / sqrt(math.pi))
  ndtri:
    <<: *function
    domain: [0.05, 0.95]
    unary: normal_quantile
    gradient: d_input = grad * exp(square(result) / 2) * sqrt(2 * math.pi)
  erfinv:
    <<: *function
    domain: [-0.9, 0.9]
    decomposition: result = copysign(ndtri((1 - abs(input)) / 2), input) * sqrt(0.5)
    gradient: d_input = grad * exp(square(result)) * sqrt(math.pi / 4)
  lgamma: {<<: *of_positive, aliases: gammaln, unary: log_gamma, gradient: d_input = grad * digamma(input)}
  mvlgamma:
    aliases: multigammaln
    signature: "input: float, p: int"
    examples: ["p5, 1"]
    as:
      - terms = lgamma(unsqueeze(input, -1) - arange(p, dtype=input.dtype) / 2)
      - result = sum(terms, -1) + p * (p - 1) * log(math.pi) / 4
  digamma:
    <<: *of_positive
    aliases: psi
    unary: digamma
    gradient: d_input = grad * polygamma(1, input)
  polygamma:
    <<: *of_positive
    signature: "n: int, input"
    examples: ["2, f5"]
    infer: infer_polygamma
    formula: polygamma
    gradient: d_input = grad * polygamma(n + 1, input)
  zeta:
    <<: *of_two
    examples: ["2.5, p5"]
    formula: zeta
    gradient: d_other = grad * -input * zeta(input + 1, other)
  i0: {<<: *function, aliases: modified_bessel_i0, decomposition: result = i0e(input) * exp(abs(input)),
       gradient: d_input = grad * i1(input)}
  i1: {<<: *function, aliases: modified_bessel_i1, decomposition: result = i1e(input) * exp(abs(input)),
       gradient: "d_input = grad * where(eq(input, 0), 0.5, i0(input) - result / input)"}
  i0e: {<<: *function, unary: scaled_i0, gradient: d_input = grad * (i1e(input) - sign(input) * result)}
  i1e:
    <<: *function
    unary: scaled_i1
    gradient: d_input = grad * where(eq(input, 0), 0.5, i0e(input) - result * (sign(input) + 1 / input))
  scaled_modified_bessel_k0:
    <<: *of_positive
    unary: scaled_k0
    gradient: d_input = grad * (result - scaled_modified_bessel_k1(input))
  scaled_modified_bessel_k1:
    <<: *of_positive
    unary: scaled_k1
    gradient: d_input = grad * (result - result / input - scaled_modified_bessel_k0(input))
  modified_bessel_k0: {<<: *of_positive, decomposition: result = scaled_modified_bessel_k0(input) * exp(-input)}
  modified_bessel_k1: {<<: *of_positive, decomposition: result = scaled_modified_bessel_k1(input) * exp(-input)}
  bessel_j0: {<<: *function, unary: j0, gradient: d_input = -grad * bessel_j1(input)}
  bessel_j1:
    <<: *function
    unary: j1
    gradient: d_input = grad * where(eq(input, 0), 0.5, bessel_j0(input) - result / input)
  bessel_y0: {<<: *of_positive, unary: y0, gradient: d_input = -grad * bessel_y1(input)}
  bessel_y1: {<<: *of_positive, unary: y1, gradient: d_input = grad * (bessel_y0(input) - result / input)}
  spherical_bessel_j0: {<<: *composite, as: result = sinc(input / math.pi)}
  chebyshev_polynomial_t: {<<: *polynomial, variant: CHEBYSHEV_T}
  chebyshev_polynomial_u: {<<: *polynomial, variant: CHEBYSHEV_U}
  chebyshev_polynomial_v: {<<: *polynomial, variant: CHEBYSHEV_V}
  chebyshev_polynomial_w: {<<: *polynomial, variant: CHEBYSHEV_W}
  shifted_chebyshev_polynomial_t: {<<: *polynomial, variant: SHIFTED | CHEBYSHEV_T}
  shifted_chebyshev_polynomial_u: {<<: *polynomial, variant: SHIFTED | CHEBYSHEV_U}
  shifted_chebyshev_polynomial_v: {<<: *polynomial, variant: SHIFTED | CHEBYSHEV_V}
  shifted_chebyshev_polynomial_w: {<<: *polynomial, variant: SHIFTED | CHEBYSHEV_W}
  hermite_polynomial_h: {<<: *polynomial, variant: HERMITE_H}
  hermite_polynomial_he: {<<: *polynomial, variant: HERMITE_HE}
  laguerre_polynomial_l: {<<: *polynomial, variant: LAGUERRE_L}
  legendre_polynomial_p: {<<: *polynomial, variant: LEGENDRE_P}
