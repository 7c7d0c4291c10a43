title: Convolutions

shared:
  - &conv
    signature: "input: float, weight: float, bias: float = None, stride: ints = 1, padding: ints = 0,
                dilation: ints = 1, groups: int = 1"
    infer: infer_convolution
    rule: linear input+bias; linear weight+bias
    kernel: convolve
    gradient:
      - d_input = convolution_backward_input(
          grad, weight, input.shape, stride, padding, dilation, groups, transposed)
      - d_weight = convolution_backward_weight(
          grad, input, weight.shape, stride, padding, dilation, groups, transposed)
      - d_bias = sum(grad, dims)
  - &named_padding
    <<: *conv
    signature: "input: float, weight: float, bias: float = None, stride: ints = 1,
                padding: same|valid, dilation: ints = 1, groups: int = 1"
  - &transposed
    <<: *conv
    signature: "input: float, weight: float, bias: float = None, stride: ints = 1, padding: ints = 0,
                output_padding: ints = 0, groups: int = 1, dilation: ints = 1"
  - &backward
    note: "`padding` is what comes before each dimension."
    infer: infer_convolution_backward
    kernel: convolve

ops:
  conv1d:
    - {<<: *named_padding, variant: 1, examples: ["f3x2x5, f3x2x2, padding='same'"]}
    - <<: *conv
      variant: 1
      examples: ["f3x4x7, f6x2x3, f6, 2, 1, 1, 2", "f3x7, f3x1x2, dilation=2, groups=3",
                 "f2x3x6, f2x3x2, stride=2"]
  conv2d:
    - {<<: *named_padding, variant: 2, examples: ["f2x3x4x4, f2x3x3x2, padding='valid'"]}
    - {<<: *conv, variant: 2, examples: ["f2x3x5x4, f3x3x3x2, f3, [2, 1], [1, 0]", "f2x3x3x5, f2x3x1x1"]}
  conv3d:
    - {<<: *named_padding, variant: 3, examples: ["f2x2x3x3x3, f2x2x2x3x1, padding='same'"]}
    - {<<: *conv, variant: 3, examples: ["f2x2x3x4x3, f3x2x2x2x2, f3"]}
  conv_transpose1d:
    <<: *transposed
    variant: TRANSPOSED + 1
    examples: ["f3x4x3, f4x3x3, f6, 2, 1, 1, 2", "f2x3x3, f3x2x2, stride=2"]
  conv_transpose2d:
    <<: *transposed
    variant: TRANSPOSED + 2
    examples: ["f2x3x3x2, f3x2x2x3, f2, 2, dilation=[2, 1]"]
  conv_transpose3d: {<<: *transposed, variant: TRANSPOSED + 3, examples: ["f2x2x2x2x2, f2x3x2x2x1"]}
  convolution:
    <<: *conv
    signature: "input: float, weight: float, bias: float = None, stride: ints = 1, padding: ints = 0,
                dilation: ints = 1, transposed: bool = false, output_padding: ints = 0,
                groups: int = 1"
    examples: ["f2x3x5, f2x3x2, None, [1], [1], [1], false, [0], 1"]
  convolution_backward_input:
    <<: *backward
    signature: "grad: float, weight: float, size: sizes, stride: ints = 1, padding: ints = 0,
                dilation: ints = 1, groups: int = 1, transposed: bool = false"
    examples: ["f3x6x4, f6x2x3, [3, 4, 7], 2, 1, 1, 2", "f2x2x6, f3x2x2, [2, 3, 3], 2, transposed=true"]
    rule: linear grad; linear weight
  convolution_backward_weight:
    <<: *backward
    signature: "grad: float, input: float, size: sizes, stride: ints = 1, padding: ints = 0,
                dilation: ints = 1, groups: int = 1, transposed: bool = false"
    examples: ["f3x6x4, f3x4x7, [6, 2, 3], 2, 1, 1, 2", "f2x2x6, f2x3x3, [3, 2, 2], 2, transposed=true"]
    variant: true
    rule: linear grad; linear input
