title: Routed experts

ops:
  dispatch:
    signature: "input: float, ids: index, num_experts: int"
    examples: ["f5x3, i5x2, 4"]
    note: "`input` is [T, D], and `ids` [T, K] holds the experts of each token. It gives a row for
      each of those T * K choices, stably sorted by expert, and where each expert's rows end."
    infer: infer_dispatch
    kernel: dispatch
    gradient: d_input = combine(grad, ids)
  combine:
    signature: "rows: float, ids: index, weights: float = None"
    examples: ["f10x3, i5x2, f5x2", "f10x3, i5x2"]
    note: Finds the K rows of each token, where `dispatch` put them, and adds them up with its
      `weights`, which are [T, K].
    infer: infer_combine
    variant: COMBINE
    kernel: combine_rows
    gradient:
      - if weights: d_rows = combine_backward(grad, ids, weights)
        else: d_rows = combine_backward(grad, ids)
      - d_weights = combine_weights_backward(grad, ids, rows)
  combine_backward:
    signature: "grad: float, ids: index, weights: float = None"
    examples: ["f5x3, i5x2, f5x2", "f5x3, i5x2"]
    note: The rows that `dispatch` would make of `grad`, each times its weight.
    infer: infer_combine
    variant: OF_ROWS
    kernel: combine_rows
  combine_weights_backward:
    signature: "grad: float, ids: index, rows: float"
    examples: ["f5x3, i5x2, f10x3"]
    note: The dot product of each token's `grad` with each of its rows.
    infer: infer_combine
    variant: OF_WEIGHTS
    kernel: combine_rows
  grouped_rows:
    signature: "input: float, offs: index, count: size"
    examples: ["f3x4, i3, 7"]
    note: "`count` rows, which are `input[g]` throughout group `g`, as an expert's bias is. Rows past
      the last group are 0."
    infer: infer_grouped_rows
    rule: linear input
    kernel: spread_groups
    gradient: d_input = grouped_sum(grad, offs)
  grouped_sum:
    signature: "input: float, offs: index"
    examples: ["f7x4, i3"]
    note: The sum of each group's rows.
    infer: infer_grouped_rows
    variant: true
    rule: linear input
    kernel: spread_groups
    gradient: d_input = grouped_rows(grad, offs, size(input, 0))
