title: Random ops

shared:
  - &random
    signature: "size: sizes, *, generator: none = None, dtype: dtype = None"
    examples: ["[5, 6]"]
    infer: infer_random
    kernel: draw_all
  - &like {signature: "input: like, *, generator: none = None, dtype: dtype = None", examples: ["f5x6"]}
  - &own_dtype {if not dtype: dtype = input.dtype}
  - &dropping
    signature: "input: float, p: number = 0.5, training|train: bool = true, inplace: bool = false"
    examples: ["f5x3x2, 0.25"]
  - &per_channel
    - shape = [size(input, 0), size(input, 1), 1, 1]
    - if input.ndim is 2: shape = input.shape
      if input.ndim is 3: shape = [size(input, 0), size(input, 1), 1]
      if input.ndim is 5: shape = [size(input, 0), size(input, 1), 1, 1, 1]
  # A dropped element takes the least value of `selu`; mean and variance are then restored.
  - &keep_moments
    - least = -1.7580993408473766
    - kept = ne(dropout(new_ones(input, shape), p, training), 0)
    - if training:
        if p is 1: result = input * 0
        else: result = (where(kept, input, least) - least * p) / sqrt((1 - p) * (1 + p * least ** 2))
      else: result = identity(input)

ops:
  dropout:
    signature: "input, p: number = 0.5, training|train: bool = true, inplace: bool = false"
    examples: ["f5x6, 0.25", "f5x6, 0.25, false"]
    infer: infer_dropout
    decomposition:
      if drops: result = input * ge(noise(input), p) * gain
      else: result = input
    gradient:
      if drops: d_input = dropout(grad, p)
      else: d_input = grad
  feature_dropout:
    <<: *dropping
    aliases: dropout2d
    as: [*per_channel, "result = input * dropout(new_ones(input, shape), p, training)"]
  alpha_dropout: {<<: *dropping, as: [shape = input.shape, *keep_moments]}
  feature_alpha_dropout: {<<: *dropping, as: [*per_channel, *keep_moments]}
  multinomial:
    signature: "input: float, num_samples: int, replacement: bool = false, generator: none = None"
    examples: ["f5x6, 3", "f6, 8, true", "f3x8, 2"]
    infer: infer_multinomial
    domain: [0.25, 2]
    kernel: multinomial
    techniques:
      candidates:  # of the race that the kernel runs
        splits: input dim
        ordered: true
        least: num_samples
        unless: may_repeat
        steps:
          - rates = to(input, 'f32')
          - speeds, places = topk(rates / -log(noise(rates)), num_samples)
          - indices = places + amin(positions(input, dim), dim, true)
          - best, chosen = topk(all_gather(as_slots(speeds, dim)), num_samples)
          - result = gather(all_gather(as_slots(indices, dim)), dim, chosen)
  bernoulli:
    signature: "input: float, *, generator: none = None"
    examples: ["f5x6"]
    infer: infer_drawn
    domain: [0, 1]
    decomposition: result = lt(noise(input), input)
    no_gradient: true
  rand: {<<: *random, variant: UNIFORM}
  randn: {<<: *random, variant: NORMAL}
  randint:
    - <<: *random
      signature: "low: int, high: int, size: sizes, *, generator: none = None, dtype: dtype = None"
      examples: ["2, 9, [5, 6]"]
      variant: INTEGER
    - <<: *random
      signature: "high: int, size: sizes, *, generator: none = None, dtype: dtype = None"
      examples: ["9, [5, 6]"]
      variant: INTEGER
  rand_like: {<<: *like, as: [*own_dtype, "result = rand(input.shape, dtype=dtype)"]}
  randn_like: {<<: *like, as: [*own_dtype, "result = randn(input.shape, dtype=dtype)"]}
  noise:
    signature: "input, last: size = None"
    examples: ["f5x6", "f5x6, 3"]
    note: Uniform numbers, laid out like `input`. `last` gives the last dimension another size.
    infer: infer_drawn
    kernel: noise
    no_gradient: true
