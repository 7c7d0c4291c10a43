title: Bags, grids and patches

shared:
  # Bag 0 is what comes before the first offset, and the last may be what comes after the last.
  - &bags
    - bag = bucketize(positions(input, 0), offsets, right=true)
    - edges = size(offsets, 0)
    - last = edges + 1
    - if include_last_offset: last = edges
  - &kept
    - kept = ones_like(input, dtype='bool')
    - if not padding_idx is None:
        kept = ne(input, padding_idx - padding_idx // size(weight, 0) * size(weight, 0))
  - &patch_places
    - rows = reshape(arange(kh) * dh, [-1, 1, 1, 1]) + unsqueeze(arange(down) * sh, -1)
    - columns = reshape(arange(kw) * dw, [-1, 1, 1]) + arange(across) * sw
    - if batched: places = [None, None, rows, columns]
      else: places = [None, rows, columns]
  - &unpool
    signature: "input, indices: index, *, output_size: ints"
    note: It takes the spatial sizes of the result in place of the window.
  - &unpool_flat
    - values = flatten(input, -spatial)
    - blank = pad(zeros_like(values), [0, total - size(values, -1)])
    - result = unflatten(scatter(blank, -1, flatten(indices, -spatial), values), -1, output_size)

ops:
  embedding_bag:
    signature: "input: index, weight: float, offsets: index = None, max_norm: none = None,
                norm_type: number = 2, scale_grad_by_freq: bool = false, mode: sum|mean|max = 'mean',
                sparse: bool = false, per_sample_weights: float = None,
                include_last_offset: bool = false, padding_idx: int = None"
    examples: ["i5x3, f7x4, mode='sum'", "i7, f5x4, i3, mode='sum', per_sample_weights=f7",
               "i7, f3x2, i4, include_last_offset=true, padding_idx=-1", "i5x3, f3x2",
               "i7, f5x2, i3, mode='max'", "i5x3, f7x2, mode='max'"]
    note: Only a sum is one step.
    as:
      - *bags
      - *kept
      - if offsets:
          - counts = index_add(new_zeros(weight, [edges + 1]), 0, bag, type_as(kept, weight))
          - counts = slice(counts, 0, 1, last)
        else: counts = sum(type_as(kept, weight), 1)
      - counts = unsqueeze(counts, -1)
      - rows = where(unsqueeze(kept, -1), embedding(input, weight), -inf)
      - if offsets:
          - places = expand_as(unsqueeze(bag, -1), rows)
          - best = new_full(weight, [edges + 1, size(weight, 1)], -inf)
          - best = slice(scatter_reduce(best, 0, places, rows, 'amax'), 0, 1, last)
        else: best = amax(rows, 1)
      - if not per_sample_weights:
          if mode is max: result = where(eq(counts, 0), 0, best)
          if mode is mean:
            result = embedding_bag(input, weight, offsets, None, 2, scale_grad_by_freq, 'sum', sparse,
                                   None, include_last_offset, padding_idx) / clamp(counts, 1)
    infer: infer_bags
    rule: linear weight
    kernel: sum_bags
    gradient:
      - *bags
      - *kept
      - if offsets: grad = index(pad(grad, [0, 0, 1, edges + 1 - last]), [bag])
        else: grad = expand(unsqueeze(grad, 1), [-1, size(input, 1), -1])
      - if not padding_idx is None: grad = grad * unsqueeze(kept, -1)
      - d_per_sample_weights = sum(grad * embedding(input, weight), -1)
      - if per_sample_weights: grad = grad * unsqueeze(per_sample_weights, -1)
      - uses = embedding_backward(ones_like(input, dtype='i64'), size(weight, 0), input)
      - if scale_grad_by_freq: grad = grad / unsqueeze(index(uses, [input]), -1)
      - d_weight = embedding_backward(grad, weight.shape, input)
  grid_sample:
    signature: "input: float, grid: float, mode: bilinear|nearest|bicubic = 'bilinear',
                padding_mode: zeros|border|reflection = 'zeros', align_corners: bool = None"
    examples: ["f2x3x3x4, f2x3x2x2", "f1x2x3x4, f1x2x2x2, 'bicubic', 'reflection', true",
               "f2x1x2x3x2, f2x1x2x2x3, 'bilinear', 'border'", "f1x2x3x4, f1x2x2x2, 'nearest'"]
    infer: infer_grid_sample
    rule: linear input
    kernel: sample_grid
    gradient:
      d_input, d_grid = grid_sample_backward(grad, input, grid, mode, padding_mode, align_corners)
  grid_sample_backward:
    signature: "grad: float, input: float, grid: float, mode: bilinear|nearest|bicubic = 'bilinear',
                padding_mode: zeros|border|reflection = 'zeros', align_corners: bool = None"
    examples: ["f2x3x3x2, f2x3x3x4, f2x3x2x2"]
    note: The gradients of `input` and `grid`.
    infer: infer_grid_sample
    variant: true
    rule: linear grad
    kernel: sample_grid
  affine_grid:
    aliases: affine_grid_generator
    signature: "theta: float, size: sizes, align_corners: bool = None"
    examples: ["f3x2x3, [3, 1, 4, 2]"]
    note: In two dimensions.
    as:
      - n, c, h, w = size
      - x = 2 * arange(w, dtype=theta.dtype) + (1 - w)
      - y = 2 * arange(h, dtype=theta.dtype) + (1 - h)
      - if align_corners: [w = max(w - 1, 1), h = max(h - 1, 1)]
      - points = broadcast_tensors([x / w, unsqueeze(y / h, 1), new_ones(theta, [])])
      - result = einsum('hwk,njk->nhwj', stack(points, -1), theta)
  unfold:
    aliases: im2col
    signature: "input, kernel_size: ints, dilation: ints = 1, padding: ints = 0, stride: ints = 1"
    examples: ["f2x3x4x3, [3, 2], 1, 1, 2", "f3x4x3, 2, [2, 1]"]
    note: "`F.unfold`. The Tensor method is `unfold_copy`."
    infer: infer_patches
    rule: linear input
    decomposition:
      - *patch_places
      - patches = index(pad(input, [pw, pw, ph, ph]), places)
      - result = flatten(flatten(patches, -2), -4, -2)
    gradient:
      d_input = fold(grad, [size(input, -2), size(input, -1)], kernel_size, dilation, padding, stride)
  fold:
    aliases: col2im
    signature: "input, output_size: ints, kernel_size: ints, dilation: ints = 1, padding: ints = 0,
                stride: ints = 1"
    examples: ["f2x12x4, [4, 3], [3, 2], 1, 1, 2", "f12x4, [4, 3], 2, [2, 1]"]
    infer: infer_patches
    variant: true
    rule: linear input
    decomposition:
      - *patch_places
      - h, w = output_size
      - channels = size(input, -2) // (kh * kw)
      - patches = unflatten(unflatten(input, -1, [down, across]), -3, [channels, kh, kw])
      - if batched: padded = [size(input, 0), channels, h + 2 * ph, w + 2 * pw]
        else: padded = [channels, h + 2 * ph, w + 2 * pw]
      - result = pad(index_backward(patches, padded, places), [-pw, -pw, -ph, -ph])
    gradient: d_input = unfold(grad, kernel_size, dilation, padding, stride)
  max_unpool2d:
    <<: *unpool
    examples: ["f3x2x2x1, i3x2x2x1, output_size=[4, 3]"]
    as: ["h, w = output_size", spatial = 2, total = h * w, *unpool_flat]
  max_unpool3d:
    <<: *unpool
    examples: ["f3x1x2x1, i3x1x2x1, output_size=[2, 4, 2]"]
    as: ["d, h, w = output_size", spatial = 3, total = d * h * w, *unpool_flat]
  channel_shuffle:
    aliases: native_channel_shuffle
    signature: "input, groups: int"
    examples: ["f2x6x3, 2"]
    as: result = flatten(transpose(unflatten(input, 1, [groups, -1]), 1, 2), 1, 2)
