title: Distances and margins

shared:
  - &reduce
    if reduction is none: result = loss
    if reduction is sum: result = sum(loss)
    if reduction is mean: result = mean(loss)

ops:
  dist:
    signature: "input: float, other: float, p: number = 2"
    examples: ["f5x3, f3"]
    as: result = norm(input - other, p)
  pairwise_distance:
    signature: "x1: float, x2: float, p: number = 2, eps: number = 1e-6, keepdim: bool = false"
    examples: ["f5x3, f3"]
    as: result = norm(x1 - x2 + eps, p, -1, keepdim)
  cdist:
    signature: "x1: float, x2: float, p: number = 2, compute_mode: str = None"
    examples: ["f2x5x3, f4x3", "f5x3, f4x3, 1"]
    rule: "... i k!, ... j k! -> ... i j"
    decomposition: result = norm(unsqueeze(x1, -2) - unsqueeze(x2, -3), p, -1)
  soft_margin_loss:
    signature: "input: float, target: float, size_average: none = None, reduce: none = None,
                reduction: none|sum|mean = 'mean'"
    examples: ["f5x3, f5x3"]
    as: [loss = -logsigmoid(input * target), *reduce]
  hinge_embedding_loss:
    signature: "input: float, target, margin: number = 1, size_average: none = None,
                reduce: none = None, reduction: none|sum|mean = 'mean'"
    examples: ["f5x3, i5x3"]
    as: ["loss = where(ne(target, 1), relu(margin - input), 0) + where(ne(target, -1), input, 0)", *reduce]
  margin_ranking_loss:
    signature: "input1: float, input2: float, target, margin: number = 0, size_average: none = None,
                reduce: none = None, reduction: none|sum|mean = 'mean'"
    examples: ["f5, f5, f5, 0.5, reduction='none'"]
    as: [loss = relu(margin - target * (input1 - input2)), *reduce]
  cosine_embedding_loss:
    signature: "input1: float, input2: float, target, margin: number = 0, size_average: none = None,
                reduce: none = None, reduction: none|sum|mean = 'mean'"
    examples: ["f5x3, f5x3, i5, reduction='sum'"]
    as:
      - squares = (sum(square(input1), -1) + 1e-12) * (sum(square(input2), -1) + 1e-12)
      - cosine = sum(input1 * input2, -1) * rsqrt(squares)
      - loss = where(eq(target, 1), 1 - cosine, where(eq(target, -1), relu(cosine - margin), 0))
      - *reduce
  triplet_margin_loss:
    signature: "anchor: float, positive: float, negative: float, margin: number = 1, p: number = 2,
                eps: number = 1e-6, swap: bool = false, size_average: none = None,
                reduce: none = None, reduction: none|sum|mean = 'mean'"
    examples: ["f5x3, f5x3, f5x3, swap=true"]
    as:
      - far = pairwise_distance(anchor, negative, p, eps)
      - if swap: far = minimum(far, pairwise_distance(positive, negative, p, eps))
      - loss = relu(margin + pairwise_distance(anchor, positive, p, eps) - far)
      - *reduce
  multi_margin_loss:
    signature: "input: float, target: index, p: int = 1, margin: number = 1, weight: float = None,
                size_average: none = None, reduce: none = None, reduction: none|sum|mean = 'mean'"
    examples: ["f5x3, i5, 2, weight=f3"]
    as:
      - x = atleast_2d(input)
      - label = reshape(target, [size(x, 0), 1])
      - gaps = relu(margin - gather(x, 1, label) + x) ** p * ne(arange(size(x, 1)), label)
      - if weight: gaps = gaps * take(weight, label)
      - loss = reshape(mean(gaps, 1), target.shape)
      - *reduce
  multilabel_margin_loss:
    signature: "input: float, target: index, size_average: none = None, reduce: none = None,
                reduction: none|sum|mean = 'mean'"
    examples: ["f5x3, i5x3"]
    as:  # a sample's labels end at the first that is negative
      - x = atleast_1d(input)
      - valid = eq(cumsum(lt(atleast_1d(target), 0), -1), 0)
      - labels = target * valid
      - others = eq(scatter_add(zeros_like(labels), -1, labels, long(valid)), 0)
      - gaps = relu(1 - unsqueeze(gather(x, -1, labels), -1) + unsqueeze(x, -2))
      - loss = mean(sum(gaps * unsqueeze(valid, -1), -2) * others, -1)
      - *reduce
  poisson_nll_loss:
    signature: "input: float, target, log_input: bool = true, full: bool = false,
                size_average: none = None, eps: number = 1e-8, reduce: none = None,
                reduction: none|sum|mean = 'mean'"
    examples: ["f5x3, p5x3, full=true"]
    as:
      - if log_input: loss = exp(input) - target * input
        else: loss = input - target * log(input + eps)
      - n = clamp(target, 1)
      - if full: loss = loss + where(gt(target, 1), n * log(n) - n + log(2 * math.pi * n) / 2, 0)
      - *reduce
