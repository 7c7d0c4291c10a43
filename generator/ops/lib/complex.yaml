title: Complex numbers and Fourier transforms

shared:
  - &pairs {infer: infer_pairs, kernel: convert_pairs, knows_complex: true, rule: linear input}
  - &transform
    signature: "input, n: int = None, dim: int = -1, norm: forward|backward|ortho = None"
    examples: ["z3x6", "f5x3, 4, 0, 'ortho'"]
    infer: infer_transform
    rule: linear input
    kernel: transform
    knows_complex: true
  - &of_reals {<<: *transform, examples: ["f3x6", "f5x3, 7, 0, 'forward'"]}
  - &to_reals {<<: *transform, examples: ["z3x4", "z5x3, 5, 0, 'ortho'"]}
  - &restore {if resized: "d_input = pad(d_input, resized)"}
  # A frequency that has a mirror image stands for both.
  - &count_mirrors
    - k = positions(half, dim)
    - d_input = where(gt(k, 0) * lt(2 * k, n), 2 * half, half)
    - *restore
  - &several
    signature: "input, s: ints = None, dim: ints = None, norm: forward|backward|ortho = None"
    examples: ["f3x4x2, [2, 3]"]
    infer: infer_transforms
  - &two
    signature: "input, s: ints = None, dim: ints = None, norm: forward|backward|ortho = None"
    examples: ["f2x3x4"]
  - &last_two {if dim is None: "dim = [-2, -1]"}
  - &shift {signature: "input, dim: ints = None", examples: ["z5x4", "f5x3, 0"], infer: infer_shift}
  - &frequencies {signature: "n: int, d: number = 1, *, dtype: dtype = None", examples: ["5, 0.5"]}

ops:
  view_as_real:
    <<: *pairs
    signature: input
    examples: ["z5x6"]
    gradient: d_input = view_as_complex(grad)
  view_as_complex:
    <<: *pairs
    signature: "input: float"
    examples: ["f5x6x2"]
    variant: true
    gradient: d_input = view_as_real(grad)
  conj:
    aliases: conj_physical
    signature: input
    examples: ["z5x6", "f5"]
    as: {if not input.is_complex: result = identity(input)}
    rule: "... -> ...; linear input"
    kernel: conjugate
    knows_complex: true
    gradient: d_input = conj(grad)
  real:
    signature: input
    examples: ["z5x6"]
    as:
      - result = identity(input)
      - if input.dtype is c64: result = float(input)
        if input.dtype is c128: result = double(input)
  imag: {signature: input, examples: ["z5x6"], as: "result = select(view_as_real(input), -1, 1)"}
  angle:
    signature: input
    examples: ["z5x6", "f5"]
    as:
      if input.is_complex: result = atan2(imag(input), real(input))
      else: result = atan2(zeros_like(input), input + 0)
  complex:
    - signature: "real: number, imag: number, *, dtype: dtype = 'c64'"
      examples: ["0, 1"]
      note: "`complex(0, 1)` is Python's `1j`, as a tensor."
      as: result = to(complex(tensor(real, dtype='f64'), tensor(imag, dtype='f64')), dtype)
    - signature: "real: float, imag: float"
      examples: ["f5x6, f6"]
      as: result = view_as_complex(stack(broadcast_tensors([real, imag]), -1))
  polar:
    signature: "abs: float, angle: float"
    examples: ["f5x6, f6"]
    as: result = complex(cos(angle), sin(angle)) * abs
  fft: {<<: *transform, gradient: ["d_input = ifft(grad, n, dim, adjoint)", *restore]}
  ifft:
    <<: *transform
    variant: INVERSE
    gradient: ["d_input = fft(grad, n, dim, adjoint)", *restore]
  rfft:
    <<: *of_reals
    variant: TO_HALF
    gradient: ["d_input = ifft(grad, n, dim, adjoint)", *restore]
  ihfft:
    <<: *of_reals
    variant: TO_HALF | INVERSE
    gradient: ["d_input = fft(grad, n, dim, adjoint)", *restore]
  irfft:
    <<: *to_reals
    variant: FROM_HALF | INVERSE
    gradient: ["half = rfft(grad, n, dim, adjoint)", *count_mirrors]
  hfft:
    <<: *to_reals
    variant: FROM_HALF
    gradient: ["half = ihfft(grad, n, dim, adjoint)", *count_mirrors]
  fftn: *several
  ifftn: {<<: *several, variant: INVERSE}
  rfftn: {<<: *several, variant: TO_HALF}
  ihfftn: {<<: *several, variant: TO_HALF | INVERSE}
  irfftn: {<<: *several, variant: FROM_HALF | INVERSE}
  hfftn: {<<: *several, variant: FROM_HALF}
  fft2: {<<: *two, as: [*last_two, "result = fftn(input, s, dim, norm)"]}
  ifft2: {<<: *two, as: [*last_two, "result = ifftn(input, s, dim, norm)"]}
  rfft2: {<<: *two, as: [*last_two, "result = rfftn(input, s, dim, norm)"]}
  ihfft2: {<<: *two, as: [*last_two, "result = ihfftn(input, s, dim, norm)"]}
  irfft2: {<<: *two, as: [*last_two, "result = irfftn(input, s, dim, norm)"]}
  hfft2: {<<: *two, as: [*last_two, "result = hfftn(input, s, dim, norm)"]}
  fftshift: *shift
  ifftshift: {<<: *shift, variant: INVERSE}
  fftfreq:
    <<: *frequencies
    as: result = to(remainder(arange(n) + n // 2, n) - n // 2, dtype) / (n * d)
  rfftfreq: {<<: *frequencies, as: "result = arange(n // 2 + 1, dtype=dtype) / (n * d)"}
  stft:
    signature: "input, n_fft: int, hop_length: int = None, win_length: int = None, window = None,
                center: bool = true, pad_mode: constant|reflect|replicate|circular = 'reflect',
                normalized: bool = false, onesided: bool = None, return_complex: bool = None"
    examples: ["f2x9, 4, 2, 3, f3, return_complex=true", "z9, 4, center=false, normalized=true"]
    as:
      - if center: input = pad(input, [n_fft // 2, n_fft // 2], pad_mode)
        if hop_length is None: hop_length = n_fft // 4
        if win_length is None: win_length = n_fft
        if window is None: window = ones([win_length], dtype=input.dtype)
      - left = (n_fft - win_length) // 2
      - window = pad(window, [left, n_fft - win_length - left])
      - frames = unfold_copy(input, -1, n_fft, hop_length) * window
      - norm = 'backward'
      - if normalized: norm = 'ortho'
      - if input.is_complex: &both_sides spectra = fft(frames, norm=norm)
        else:
          if onesided is 0: *both_sides
          else: spectra = rfft(frames, norm=norm)
      - result = transpose(spectra, -1, -2)
      - if return_complex is 0: result = view_as_real(result)
  hann_window: &window
    signature: "window_length: int, periodic: bool = true, *, dtype: dtype = None"
    examples: ["5", "4, false"]
    as: result = hamming_window(window_length, periodic, 0.5, 0.5, dtype=dtype)
  hamming_window:
    <<: *window
    signature: "window_length: int, periodic: bool = true, alpha: number = 0.54, beta: number = 0.46,
                *, dtype: dtype = None"
    as:
      - steps = window_length - 1
      - if periodic: steps = window_length
      - if window_length is 1: result = ones([1], dtype=dtype)
        else: result = alpha - beta * cos(arange(window_length, dtype=dtype) * (2 * math.pi / max(steps, 1)))
