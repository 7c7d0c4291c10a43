title: Comparisons and logic

shared:
  - &test {signature: input, examples: ["f5x6"], infer: infer_elementwise, variant: PREDICATE}
  - &comparison
    <<: *test
    signature: "input: operand, other: operand"
    examples: ["f5x6, f6", "f5x1, f1x6", "f5x6, 0.75"]
  - &logical {<<: *test, signature: "input, other", examples: ["b5x6, b6", "i5x6, f5x1"]}
  - &bitwise {<<: *comparison, examples: ["i5x6, i6", "b5x6, b5x1", "i5x6, 3"], variant: INTEGRAL}
  - &shift {<<: *bitwise, signature: "input: index, other: operand", examples: ["i5x6, 2"]}
  - &as_integers
    - a = add(input, 0)
    - b = add(other, 0)
    - both = bitwise_and(a, b)

ops:
  eq: {<<: *comparison, formula: equal}
  ne: {<<: *comparison, aliases: not_equal, decomposition: "result = logical_not(eq(input, other))"}
  lt: {<<: *comparison, aliases: less, formula: less}
  le: {<<: *comparison, aliases: less_equal, formula: at_most}
  gt: {<<: *comparison, aliases: greater, decomposition: "result = lt(other, input)"}
  ge: {<<: *comparison, aliases: greater_equal, decomposition: "result = le(other, input)"}
  isnan: {<<: *test, decomposition: "result = ne(input, input)"}
  isinf: {<<: *test, decomposition: "result = logical_or(eq(input, inf), eq(input, -inf))"}
  isfinite: {<<: *test, decomposition: "result = logical_and(lt(input, inf), gt(input, -inf))"}
  isclose:
    <<: *test
    signature: "input, other, rtol: number = 1e-5, atol: number = 1e-8, equal_nan: bool = false"
    examples: ["f5x6, f6, 0.5, 0.25"]
    decomposition:
      - near = le(abs(input - other), atol + rtol * abs(other))
      - result = logical_or(eq(input, other), near * isfinite(other))
      - if equal_nan: result = logical_or(result, isnan(input) * isnan(other))
  logical_not: {<<: *test, unary: is_zero}
  logical_and:
    <<: *logical
    rule: passes all input+other
    decomposition: result = ne(input, 0) * ne(other, 0)
  logical_or:
    <<: *logical
    rule: passes any input+other
    decomposition: result = ne(input, 0) + ne(other, 0)
  logical_xor: {<<: *logical, decomposition: "result = ne(ne(input, 0), ne(other, 0))"}
  bitwise_and: {<<: *bitwise, formula: bits_and}
  bitwise_or: {<<: *bitwise, decomposition: [*as_integers, result = a + b - both]}
  bitwise_xor: {<<: *bitwise, decomposition: [*as_integers, result = a + b - 2 * both]}
  bitwise_not:
    <<: *bitwise
    signature: input
    examples: ["i5x6", "b5x6"]
    decomposition:
      if input.dtype is bool: result = logical_not(input)
      else: result = -1 - input
  bitwise_left_shift: {<<: *shift, formula: shift_left}
  bitwise_right_shift: {<<: *shift, formula: shift_right}
  where:
    - {signature: condition, infer: refuse_data_dependent}
    - signature: "condition: mask, input: operand, other: operand"
      examples: ["b5x6, f5x6, f6", "b5x1, f6, 0.5", "b5x6, 0, f5x6", "b5x6, 1, 2.5"]
      infer: infer_elementwise
      variant: SELECTED
      rule: moves input+other
      formula: choose
      gradient:
        - d_input = where(condition, grad, 0)
        - d_other = where(condition, 0, grad)
  masked_fill:
    signature: "input, mask: mask, value: operand"
    examples: ["f5x6, b6, 0", "f5x6, b5x6, 1.5", "f5x6, b5x1, f"]
    infer: infer_masked_fill
    variant: LIKE_FIRST
    rule: moves input+value
    decomposition: result = where(mask, value, input)
    gradient:
      - d_input = masked_fill(grad, mask, 0)
      - d_value = where(mask, grad, 0)
  nan_to_num:
    signature: "input, nan: number = 0, posinf: number = None, neginf: number = None"
    examples: ["f5x6"]
    infer: infer_nan_to_num
    decomposition:
      - result = where(isnan(input), nan, input)
      - result = where(eq(input, inf), posinf, where(eq(input, -inf), neginf, result))
