title: Pooling and interpolation

shared:
  - &pool {infer: infer_pool, kernel: resample}
  - &adaptive {infer: infer_adaptive_pool, kernel: resample}

ops:
  max_pool1d: &max_pool
    <<: *pool
    signature: "input, kernel_size: ints, stride: ints = None, padding: ints = 0, dilation: ints = 1,
                ceil_mode: bool = false, return_indices: bool = false"
    examples: ["f3x2x7, 3, 2, 1", "f3x6, 2", "f2x3x7, 2, 2, 0, 2, true, true"]
    variant: MAXIMUM + 1
    gradient:
      d_input = max_pool_backward(grad, input, kernel_size, stride, padding, dilation, ceil_mode)
  max_pool2d:
    <<: *max_pool
    examples: ["f2x3x5x6, [3, 2], 2, [1, 0], ceil_mode=true"]
    variant: MAXIMUM + 2
  max_pool3d: {<<: *max_pool, examples: ["f2x2x4x3x4, 2"], variant: MAXIMUM + 3}
  avg_pool1d: &avg_pool
    <<: *pool
    signature: "input: float, kernel_size: ints, stride: ints = None, padding: ints = 0,
                ceil_mode: bool = false, count_include_pad: bool = true, divisor_override: int = None"
    examples: ["f3x2x7, 3, 2, 1", "f3x6, 2", "f2x3x6, 3, 2, 1, true, false"]
    variant: 1
    gradient: d_input = avg_pool_backward(
      grad, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
  avg_pool2d:
    <<: *avg_pool
    examples: ["f2x3x6x5, 3, 2, 1, true", "f3x4x4, 2, divisor_override=3"]
    variant: 2
  avg_pool3d: {<<: *avg_pool, examples: ["f2x2x4x3x4, 2"], variant: 3}
  adaptive_max_pool1d: &adaptive_max
    <<: *adaptive
    signature: "input, output_size: ints, return_indices: bool = false"
    examples: ["f3x2x7, 3"]
    variant: MAXIMUM + 1
    gradient: d_input = adaptive_max_pool_backward(grad, input, output_size)
  adaptive_max_pool2d: {<<: *adaptive_max, examples: ["f3x2x5x4, [2, 3], true"], variant: MAXIMUM + 2}
  adaptive_max_pool3d: {<<: *adaptive_max, examples: ["f2x3x3x4, 2"], variant: MAXIMUM + 3}
  adaptive_avg_pool1d: &adaptive_avg
    <<: *adaptive
    signature: "input: float, output_size: ints"
    examples: ["f3x2x7, 3"]
    variant: 1
    gradient: d_input = adaptive_avg_pool_backward(grad, input, output_size)
  adaptive_avg_pool2d: {<<: *adaptive_avg, examples: ["f3x2x5x4, 1", "f3x2x5x4, [2, 5]"], variant: 2}
  adaptive_avg_pool3d: {<<: *adaptive_avg, examples: ["f2x3x3x4, 2"], variant: 3}
  interpolate:
    signature: "input: float, size: ints = None, scale_factor: numbers = None,
                mode: nearest|nearest-exact|area|linear|bilinear|trilinear|bicubic = 'nearest',
                align_corners: bool = None, recompute_scale_factor: bool = None,
                antialias: bool = false"
    examples: ["f3x2x3x2, scale_factor=2", "f2x2x3x4, [5, 3], mode='bilinear'",
               "f2x1x3x4, [4, 6], mode='bicubic'", "f2x2x5, 7, mode='linear', align_corners=true",
               "f2x2x5, scale_factor=1.7, mode='nearest-exact'", "f2x2x5, 3, mode='area'",
               "f1x2x5x3, scale_factor=[0.7, 1.5], mode='bilinear'",
               "f1x2x7x3, [3, 4], mode='bicubic', antialias=true"]
    infer: infer_interpolate
    kernel: resample
    gradient: d_input = interpolate_backward(
      grad, input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
  pixel_shuffle:
    signature: "input, upscale_factor: int"
    examples: ["f2x8x3x2, 2"]
    as:
      - r = upscale_factor
      - cells = movedim(unflatten(input, -3, [-1, r, r]), [-4, -3], [-3, -1])
      - result = flatten(flatten(cells, -2), -3, -2)
  pixel_unshuffle:
    signature: "input, downscale_factor: int"
    examples: ["f2x3x4x6, 2"]
    as:
      - r = downscale_factor
      - cells = unflatten(unflatten(input, -1, [-1, r]), -3, [-1, r])
      - result = flatten(movedim(cells, [-3, -1], [-4, -3]), -5, -3)
  max_pool_backward:
    <<: *pool
    signature: "grad: float, input, kernel_size: ints, stride: ints = None, padding: ints = 0,
                dilation: ints = 1, ceil_mode: bool = false"
    examples: ["f3x2x4, f3x2x7, 3, 2, 1", "f3x3, f3x6, 2"]
    variant: MAXIMUM + BACKWARD
  avg_pool_backward:
    <<: *pool
    signature: "grad: float, input: like, kernel_size: ints, stride: ints = None, padding: ints = 0,
                ceil_mode: bool = false, count_include_pad: bool = true, divisor_override: int = None"
    examples: ["f3x2x4, f3x2x7, 3, 2, 1", "f3x3, f3x6, 2"]
    variant: BACKWARD
  adaptive_max_pool_backward:
    <<: *adaptive
    signature: "grad: float, input, output_size: ints"
    examples: ["f3x2x3, f3x2x7, 3"]
    variant: MAXIMUM + BACKWARD
  adaptive_avg_pool_backward:
    <<: *adaptive
    signature: "grad: float, input: like, output_size: ints"
    examples: ["f3x2x3, f3x2x7, 3"]
    variant: BACKWARD
  interpolate_backward:
    signature: "grad: float, input: like, size: ints = None, scale_factor: numbers = None,
                mode: nearest|nearest-exact|area|linear|bilinear|trilinear|bicubic = 'nearest',
                align_corners: bool = None, recompute_scale_factor: bool = None,
                antialias: bool = false"
    examples: ["f3x2x7, f3x2x5, 7, mode='linear'"]
    infer: infer_interpolate
    variant: BACKWARD
    kernel: resample
