title: Losses

shared:
  - &each_and_mean ["f5x6, f5x6", "f5x6, f5x6, reduction='none'"]
  - &reduce  # from the `loss` of each element
    - if reduction is none: result = loss
      else: result = sum(loss)
    - if reduction is mean:
        if not unsharded: result = result / count
        else: result = mean(loss)
  - &weigh_loss {if weight: loss = loss * weight}
  # `share` is how much each class's log-probability counts in each sample's loss.
  - &smooth {if label_smoothing: share = share * (1 - label_smoothing) + label_smoothing / count}
  - &weigh {if weight: "share = share * reshape(weight, channel_shape)"}
  - &shares
    - label = unsqueeze(target, dim)
    - share = type_as(eq(positions(input, dim), label), input)
    - *smooth
    - share = share * ne(label, ignore_index)
  - &sums
    - max = amax(input, dim, true)
    - x = input - max
    - terms = [exp(x), share, where(eq(x, -inf) * eq(share, 0), 0, x) * share]
    - sums = sum(stack(terms, -1), dim, true)
    - total, shares, picked = unbind(sums, -1)
  - &counts  # a mean divides by the weight of the targets that are not ignored
    - counts = ne(target, ignore_index)
    - if weight: counts = counts * index(weight, [where(counts, target, 0)])

ops:
  mse_loss: &mse_loss
    signature: "input: float, target: float, size_average: none = None, reduce: none = None,
                reduction: none|sum|mean = 'mean'"
    examples: [*each_and_mean, "f5x6, f5x6, reduction='sum'"]
    infer: infer_pointwise_loss
    decomposition: [loss = square(input - target), *reduce]
  l1_loss: {<<: *mse_loss, decomposition: [loss = abs(input - target), *reduce]}
  smooth_l1_loss:
    signature: "input: float, target: float, size_average: none = None, reduce: none = None,
                reduction: none|sum|mean = 'mean', beta: number = 1"
    examples: [*each_and_mean, "f5x6, f5x6, beta=0.5"]
    infer: infer_pointwise_loss
    decomposition:
      - gap = abs(input - target)
      - loss = gap
      - near = square(clamp(gap, max=beta)) / (2 * beta)
      - if beta: loss = where(lt(gap, beta), near, gap - beta / 2)
      - *reduce
  huber_loss:
    signature: "input: float, target: float, reduction: none|sum|mean = 'mean', delta: number = 1"
    examples: [*each_and_mean, "f5x6, f5x6, delta=0.5"]
    infer: infer_pointwise_loss
    decomposition:
      - loss = delta * smooth_l1_loss(input, target, reduction='none', beta=delta)
      - *reduce
  binary_cross_entropy:
    signature: "input: float, target: float, weight: float = None, size_average: none = None,
                reduce: none = None, reduction: none|sum|mean = 'mean'"
    examples: [*each_and_mean, "f5x6, f5x6, f6"]
    infer: infer_pointwise_loss
    variant: LABELS
    domain: [0.05, 0.95]
    decomposition:
      - &logs ["hit = clamp(log(input), -100)", "miss = clamp(log1p(-input), -100)"]
      - loss = -target * hit - (1 - target) * miss
      - *weigh_loss
      - *reduce
    # PyTorch's bound keeps the slope finite at 0 and 1. In f16 it would round to zero.
    gradient:
      - if input.dtype is f16: input = float(input)
      - if reduction is mean: grad = grad / count
      - *logs
      - d_weight = grad * (-target * hit - (1 - target) * miss) * ones_like(weight)
      - if weight: grad = grad * weight
      - d_input = grad * (input - target) / clamp(input * (1 - input), 1e-12)
      - d_target = grad * (miss - hit)
  binary_cross_entropy_with_logits:
    signature: "input: float, target: float, weight: float = None, size_average: none = None,
                reduce: none = None, reduction: none|sum|mean = 'mean', pos_weight: float = None"
    examples: [*each_and_mean, "f5x6, f5x6, f6, pos_weight=f6"]
    infer: infer_pointwise_loss
    variant: LABELS
    decomposition:
      - hit = target * logsigmoid(input)
      - if pos_weight: hit = hit * pos_weight
      - loss = -hit - (1 - target) * logsigmoid(-input)
      - *weigh_loss
      - *reduce
  kl_div:
    signature: "input: float, target: float, size_average: none = None, reduce: none = None,
                reduction: none|sum|mean|batchmean = 'mean', log_target: bool = false"
    examples: [*each_and_mean, "f5x6, f5x6, reduction='batchmean', log_target=true"]
    as:
      - each = kl_div(input, target, reduction='none', log_target=log_target)
      - rows = sum(flatten(unsqueeze(atleast_1d(each), 1), 1), 1)
      - if reduction is batchmean: result = mean(rows)
    infer: infer_pointwise_loss
    variant: DISTRIBUTION
    decomposition:
      - if log_target: loss = exp(target) * (target - input)
        else: loss = xlogy(target, target) - target * input
      - *reduce
  nll_loss:
    signature: "input: float, target: index, weight: float = None, size_average: none = None,
                ignore_index: int = -100, reduce: none = None, reduction: none|sum|mean = 'mean'"
    examples: ["f5x6, i5, reduction='sum'", "f5x6, i5, f6, ignore_index=2",
               "f3x5x4, i3x4, reduction='none'"]
    as:
      - *counts
      - if reduction is mean:
          result = nll_loss(input, target, weight, ignore_index=ignore_index, reduction='sum') /
                   sum(counts)
    infer: infer_nll_loss
    rule: linear input
    decomposition: [*shares, *weigh, "loss = -sum(where(eq(share, 0), 0, share * input), dim)", *reduce]
  cross_entropy:
    - signature: "input: float, target: float, weight: float = None, size_average: none = None,
                  ignore_index: int = -100, reduce: none = None, reduction: none|sum|mean = 'mean',
                  label_smoothing: number = 0"
      examples: ["f5x6, p5x6, reduction='sum'", "f5x6, p5x6",
                 "f5x6, p5x6, f6, reduction='none', label_smoothing=0.1"]
      note: With a probability for each class.
      as:
        if reduction is mean: result = mean(
          cross_entropy(input, target, weight, reduction='none', label_smoothing=label_smoothing))
      infer: infer_cross_entropy
      decomposition:
        - ["share = type_as(target, input)", *smooth, *weigh, *sums]
        - loss = squeeze(shares * log(total) - picked, dim)
        - *reduce
    - signature: "input: float, target: index, weight: float = None, size_average: none = None,
                  ignore_index: int = -100, reduce: none = None, reduction: none|sum|mean = 'mean',
                  label_smoothing: number = 0"
      examples: ["f5x6, i5, reduction='sum'", "f5x6, i5, f6, ignore_index=2, label_smoothing=0.1",
                 "f3x5x4, i3x4, reduction='none'", "f5, i"]
      note: A mean is the sum, divided by the weight of the targets that are not ignored.
      as:
        - *counts
        - if reduction is mean:
            result = cross_entropy(input, target, weight, ignore_index=ignore_index,
                                   reduction='sum', label_smoothing=label_smoothing) / sum(counts)
      infer: infer_cross_entropy
      decomposition: [*shares, *weigh, *sums, loss = shares * log(total) - picked, *reduce]
      gradient:
        - d_input = cross_entropy_backward(grad, input, target, weight, ignore_index, label_smoothing)
        - if reduction is none: grad = unsqueeze(grad, dim)
        - *shares
        - terms = -grad * share * log_softmax(input, dim)
        - d_weight = sum_to_size(movedim(terms, dim, -1), weight.shape)
  cross_entropy_backward:
    signature: "grad: float, input: float, target: index, weight: float = None,
                ignore_index: int = -100, label_smoothing: number = 0"
    examples: ["f, f5x6, i5", "f5, f5x6, i5, f6, 2, 0.1"]
    infer: infer_cross_entropy
    variant: true
    decomposition:
      - [*shares, *weigh, *sums]
      - if grad.ndim: grad = unsqueeze(grad, dim)
      - result = grad * (shares * exp(x) / total - share)
