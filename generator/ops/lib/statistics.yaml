title: Quantiles and integrals

shared:
  - &quantile
    signature: "input: float, q: operand, dim: int = None, keepdim: bool = false, *,
                interpolation: linear|lower|higher|nearest|midpoint = 'linear'"
    examples: ["f5x3, 0.3, 0", "f3x2, 0.6, keepdim=true, interpolation='nearest'"]
  # The first dimension of `sorted` is the reduced one, and the others are the result's.
  - &sort_lanes
    - from_end = dim - (dim // max(input.ndim, 1) + 1) * input.ndim
    - if dim is None: lanes = flatten(input)
      else:
        if keepdim: lanes = transpose(unsqueeze(input, 0), 0, from_end)
        else: lanes = movedim(atleast_1d(input), dim, 0)
    - sorted, order = sort(lanes, 0)
    - if dim is None: present = sum(eq(input, input), None, keepdim)
      else: present = sum(eq(lanes, lanes), 0)
    - last = clamp(present - 1, 0)
  - &ranks
    - *sort_lanes
    - rank = movedim(unsqueeze(type_as(last, input), -1) * q, -1, 0)
    - if interpolation is lower: rank = floor(rank)
      if interpolation is higher: rank = ceil(rank)
      if interpolation is nearest: rank = round(rank)
      if interpolation is midpoint: rank = (floor(rank) + ceil(rank)) / 2
  - &interpolate
    - if dim is None: ["below = take(sorted, long(rank))", "above = take(sorted, long(ceil(rank)))"]
      else: ["below = gather(sorted, 0, long(rank))", "above = gather(sorted, 0, long(ceil(rank)))"]
    - result = lerp(below, above, frac(rank))
    - if not q.ndim: result = squeeze(result, 0)
  - &trapezoid
    signature: "y, x = None, *, dx: number = 1, dim: int = -1"
    examples: ["f5x3, f3", "f5x3, dx=2, dim=0"]
  - &areas
    - from_end = dim - (dim // y.ndim + 1) * y.ndim
    - heights = movedim(y, dim, -1)
    - if x:
        if x.ndim is 1: dx = diff(x)
        else: dx = diff(movedim(x, from_end, -1))
    - areas = (slice(heights, -1, 1) + slice(heights, -1, 0, -1)) * dx / 2

ops:
  quantile:
    <<: *quantile
    as:  # NaN is sorted last, and is every quantile of a lane that has one
      - *ranks
      - rank = where(lt(present, size(lanes, 0)), size(lanes, 0) - 1, rank)
      - *interpolate
  nanquantile: {<<: *quantile, as: [*ranks, *interpolate]}
  nanmedian:
    signature: "input, dim: int = None, keepdim: bool = false"
    examples: ["f5x3, 0", "f3x2"]
    as:
      - *sort_lanes
      - middle = unsqueeze(last // 2, 0)
      - if dim is None: result = take(sorted, last // 2)
        else: result = [squeeze(gather(sorted, 0, middle), 0), squeeze(gather(order, 0, middle), 0)]
  trapezoid: {<<: *trapezoid, aliases: trapz, as: [*areas, "result = sum(areas, -1)"]}
  cumulative_trapezoid: {<<: *trapezoid, as: [*areas, "result = movedim(cumsum(areas, -1), -1, dim)"]}
