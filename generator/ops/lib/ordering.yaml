title: Sorting, scans and searches

shared:
  - &sort
    signature: "input, dim: int = -1, descending: bool = false, stable: bool = false"
    infer: infer_sort
    kernel: sort
  - &scan {signature: "input, dim: int", examples: ["f5x6, 1"], infer: infer_scan, kernel: scan}
  - &along_dim {splits: input dim, ordered: true}
  - &gathered_totals totals = all_gather(as_slots(total, dim))
  - &extremes  # of `values`, in all the shards before this one. Ties go to the later, and NaN wins.
    - start = amin(positions(input, dim), dim, true)
    - indices = places + start
    - lasts = all_gather(as_slots(amax(indices, dim, true), dim))
    - earlier = own_slot(roll(running, 1, dim), dim)
    - where_earlier = own_slot(roll(gather(lasts, dim, holders), 1, dim), dim)
  - &own_or_earlier
    - wins = logical_or(logical_or(wins, isnan(values)), eq(start, 0))
    - result = [where(wins, values, earlier), where(wins, indices, where_earlier)]
  - &from_indices d_input = gather_backward(grad, input.shape, dim, indices)

ops:
  sort: {<<: *sort, examples: ["f5x6", "f5x6, 0, true", "i5x6, stable=true"], gradient: *from_indices}
  argsort: {<<: *sort, examples: ["f5x6", "f5x6, 0, true"], variant: INDICES_ONLY}
  msort: {signature: input, examples: ["f5x3"], as: "result, indices = sort(input, 0)"}
  topk:
    <<: *sort
    signature: "input, k: int, dim: int = -1, largest: bool = true, sorted: bool = true"
    examples: ["f5x6, 2", "f5x6, 3, 0, false", "i3x11, 3"]
    gradient: *from_indices
    techniques:
      candidates:  # the best of all are among the best of each shard
        splits: input dim
        ordered: true
        least: k
        steps:
          - values, places = topk(input, k, dim, largest)
          - indices = places + amin(positions(input, dim), dim, true)
          - best, chosen = topk(all_gather(as_slots(values, dim)), k, dim, largest, sorted)
          - result = [best, gather(all_gather(as_slots(indices, dim)), dim, chosen)]
  kthvalue:
    signature: "input, k: int, dim: int = -1, keepdim: bool = false"
    examples: ["f5x6, 2", "f5x6, 1, 0, true"]
    as:
      - values, indices = topk(input, k, dim, false)
      - if not input.ndim: result = [values, indices]
        else:
          if keepdim: result = [narrow(values, dim, -1, 1), narrow(indices, dim, -1, 1)]
          else: result = [select(values, dim, -1), select(indices, dim, -1)]
  median:
    signature: "input, dim: int = None, keepdim: bool = false"
    examples: ["f5x6, 1", "f5x3"]
    as:
      if dim is None: result, indices = median(flatten(input), 0)
      else:
        - values, indices = kthvalue(input, (size(input, dim) + 1) // 2, dim, keepdim)
        - top, place = max(input, dim, keepdim)
        - lost = isnan(top)
        - result = [where(lost, top, values), where(lost, place, indices)]
  cumsum:
    <<: *scan
    signature: "input, dim: int, dtype: dtype = None"
    examples: ["f5x6, 1", "b5x6, 0", "i5x6, 1, dtype='i32'"]
    variant: SG_SUM
    rule: linear input
    gradient: d_input = reverse_cumsum(grad, dim)
    techniques:
      totals:  # each shard starts from the totals of those before it
        <<: *along_dim
        steps:
          - total = sum(input, dim, true, dtype=wide)
          - *gathered_totals
          - starts = narrow(cumsum(cat([zeros_like(total), totals], dim), dim, wide), dim, 0, ways)
          - result = to(cumsum(input, dim, dtype) + own_slot(starts, dim), narrow)
  reverse_cumsum:
    signature: "input, dim: int, log: bool = false"
    examples: ["f5x6, 1", "f5x6, 0, true"]
    note: "`cumsum`, or `logcumsumexp`, from the end. Plans hold the flips and the scan that it is made of."
    infer: infer_reverse_scan
    variant: SG_SUM
    decomposition: &from_the_end
      if log: result = flip(logcumsumexp(flip(input, dim), dim), dim)
      else: result = flip(cumsum(flip(input, dim), dim), dim)
    techniques:
      flips: {steps: *from_the_end}
      totals:
        <<: *along_dim
        steps:
          - *from_the_end
          - if log: ["total = logsumexp(to(input, wide), dim, true)", nothing = -inf]
            else: ["total = sum(input, dim, true, dtype=wide)", nothing = 0]
          - *gathered_totals
          - later = flip(narrow(cat([totals, full_like(total, nothing)], dim), dim, 1, ways), dim)
          - if log: result = logaddexp(result, own_slot(flip(logcumsumexp(later, dim), dim), dim))
            else: result = result + own_slot(flip(cumsum(later, dim), dim), dim)
          - result = to(result, narrow)
  cumprod:
    <<: *scan
    signature: "input, dim: int, dtype: dtype = None"
    variant: SG_PROD
    rule: passes prod input
    gradient:  # it divides by the factors, so the first zero of a lane is taken apart
      - zero = eq(input, 0)
      - first = logical_and(zero, eq(cumsum(zero, dim), 1))
      - around = reverse_cumsum(grad * cumprod(where(first, 1, input), dim), dim)
      - plain = reverse_cumsum(grad * result, dim) / where(zero, 1, input)
      - d_input = where(first, around, plain)
    techniques:
      totals:
        <<: *along_dim
        steps:
          - total = prod(input, dim, true, dtype=wide)
          - *gathered_totals
          - starts = narrow(cumprod(cat([ones_like(total), totals], dim), dim, wide), dim, 0, ways)
          - result = to(cumprod(input, dim, dtype) * own_slot(starts, dim), narrow)
  cummax:
    <<: *scan
    examples: ["f5x6, 1", "i4x3, 0"]
    variant: SG_MAX
    gradient: *from_indices
    techniques:
      totals:
        <<: *along_dim
        steps:
          - values, places = cummax(input, dim)
          - running, holders = cummax(all_gather(as_slots(amax(values, dim, true), dim)), dim)
          - *extremes
          - wins = ge(values, earlier)
          - *own_or_earlier
  cummin:
    <<: *scan
    examples: ["f5x6, 0"]
    variant: SG_MIN
    gradient: *from_indices
    techniques:
      totals:
        <<: *along_dim
        steps:
          - values, places = cummin(input, dim)
          - running, holders = cummin(all_gather(as_slots(amin(values, dim, true), dim)), dim)
          - *extremes
          - wins = le(values, earlier)
          - *own_or_earlier
  logcumsumexp:
    <<: *scan
    signature: "input: float, dim: int"
    variant: SG_SUM
    kernel: scan_logarithms
    gradient:  # logarithms have no sign, so the positive and the negative terms are added up apart
      - terms = log(abs(grad)) - result
      - d_input =
          exp(input + reverse_cumsum(where(gt(grad, 0), terms, -inf), dim, true)) -
          exp(input + reverse_cumsum(where(lt(grad, 0), terms, -inf), dim, true))
    techniques:
      totals:
        <<: *along_dim
        steps:
          - total = logsumexp(to(input, wide), dim, true)
          - *gathered_totals
          - starts = narrow(logcumsumexp(cat([full_like(total, -inf), totals], dim), dim), dim, 0, ways)
          - result = to(logaddexp(logcumsumexp(input, dim), own_slot(starts, dim)), narrow)
  diff:
    signature: "input, n: int = 1, dim: int = -1, prepend = None, append = None"
    examples: ["f5x6", "f5x6, 2, 0, f1x6, f2x6", "b5x6"]
    as:
      - x = input
      - if prepend: x = cat([prepend, x], dim)
        if append: x = cat([x, append], dim)
      - later = slice(x, dim, 1)
      - earlier = slice(x, dim, 0, -1)
      - if not input.dtype is bool: step = later - earlier
        else: step = logical_xor(later, earlier)
      - if n is 0: result = identity(input)
        else:
          if n is 1: result = step
          else: result = diff(step, n - 1, dim)
  isin:
    - signature: "element: number, test_elements, *, assume_unique: bool = false, invert: bool = false"
      examples: ["2, i5"]
      as: result = isin(tensor(element), test_elements, invert=invert)
    - signature: "elements, test_element: number, *, assume_unique: bool = false, invert: bool = false"
      examples: ["i5x6, 2", "i5, 1, invert=true"]
      as:
        if invert: result = ne(elements, test_element)
        else: result = eq(elements, test_element)
    - signature: "elements, test_elements, *, assume_unique: bool = false, invert: bool = false"
      examples: ["i5x6, i3", "i5, i2x2, invert=true"]
      infer: infer_lookup
      variant: SG_BOOL
      kernel: look_up
  bucketize:
    - signature: "input: number, boundaries, *, out_int32: bool = false, right: bool = false"
      examples: ["0.5, f4"]
      as: result = searchsorted(boundaries, input, out_int32=out_int32, right=right)
    - signature: "input, boundaries, *, out_int32: bool = false, right: bool = false"
      examples: ["f5x6, f4", "i5x6, i4, right=true"]
      infer: infer_bucketize
      kernel: look_up
  searchsorted:
    signature: "sorted_sequence, input: operand, *, out_int32: bool = false, right: bool = false,
                side: left|right = None, sorter: index = None"
    examples: ["f4, f5x6", "f3x4, f3x5, side='right'", "f4, 0.5, sorter=i4"]
    as:
      - if sorter: sorted_sequence = gather(sorted_sequence, -1, sorter)
        if not input.dtype: input = tensor(input, dtype='f64')
        if side is right: right = true
      - if sorted_sequence.ndim is 1:
          result = bucketize(input, sorted_sequence, out_int32=out_int32, right=right)
        else:
          if sorter: result = searchsorted(sorted_sequence, input, out_int32=out_int32, right=right)
    infer: infer_searchsorted
    kernel: look_up
  histc:
    signature: "input, bins: int = 100, min: number = 0, max: number = 0"
    examples: ["f5x6, 4, -1, 1", "f5x6, 3"]
    infer: infer_histc
    kernel: histogram
    no_gradient: true
