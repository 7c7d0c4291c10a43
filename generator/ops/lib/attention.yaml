title: Attention

shared:
  - &scores
    - if enable_gqa:
        - group = size(query, -3) // max(size(key, -3), 1)
        - k = repeat_interleave(key, group, -3)
        - v = repeat_interleave(value, group, -3)
      else: [k = key, v = value]
    - scores = einsum('...qe,...te->...qt', query, k) * scale
    - if masks_keys: attn_mask = index_select(attn_mask, -1, flatten(positions(key, -2)))
      if is_causal: scores = where(le(flatten(positions(key, -2)), positions(query, -2)), scores, -inf)
      if masking is bool: scores = where(attn_mask, scores, -inf)
      if masking is added: scores = scores + type_as(attn_mask, scores)
  - &weights  # makes `weights`, and `used`, which is after dropout. A wholly masked row gives zeros.
    - *scores
    - weights = safe_softmax(scores, -1)
    - kept = 1
    - if dropout_p: kept = ge(noise(query, size(key, -2)), dropout_p) / (1 - dropout_p)
    - used = weights * kept
  - &from_d_scores
    - dq = sum_to_size(matmul(d_scores, k) * scale, query.shape)
    - dk = einsum('...qt,...qe->...te', d_scores, query) * scale
    - if enable_gqa: dk = sum(unflatten(dk, -3, [size(key, -3), group]), -3)
    - dk = sum_to_size(dk, key.shape)
    - dv = einsum('...qt,...qv->...tv', used, grad)
    - if enable_gqa: dv = sum(unflatten(dv, -3, [size(key, -3), group]), -3)
    - dv = sum_to_size(dv, value.shape)
  - &block part, part_lse = attention_block(
      query, k, v, attn_mask, is_causal, scale, enable_gqa, unfused=unfused)
  - &block_backward a, b, c = attention_block_backward(
      grad, query, k, v, lse, delta, attn_mask, is_causal, scale, enable_gqa, unfused=unfused)
  - &own_keys [k = key, v = value]
  - &shares  # the weight of this rank's block, for each query
    - *own_keys
    - *block
    - top = nan_to_num(all_reduce(part_lse, 'max'))
    - weight = exp(part_lse - top)
    - total = all_reduce(weight)
    - share = weight / clamp_min(total, 1)
  - &send_on [next_k = pass_on(k), next_v = pass_on(v)]  # first, so that it overlaps the block
  - &turn [k = next_k, v = next_v, *send_on]
  - &once_round
    - [*own_keys, *send_on, *block, out = part, lse = part_lse]
    - for each other rank: [*turn, *block, "out, lse = attention_merge(out, lse, part, part_lse)"]
  - &split_keys {splits: key -2, partial: SG_SUM, unless: needs_all_keys}
  - &ring {splits: query -2, ties: key -2, lean: true, unless: needs_all_keys}

ops:
  scaled_dot_product_attention:
    signature: "query: float, key: float, value: float, attn_mask = None, dropout_p: number = 0,
                is_causal: bool = false, scale: number = None, enable_gqa: bool = false, *,
                band: band = None, unfused: hint = false"
    examples:
      - f2x4x5x3, f2x2x4x3, f2x2x4x2, is_causal=true, enable_gqa=true
      - f2x3x5x2, f2x3x4x2, f2x3x4x3, f3x1x4
      - f3x5x2, f1x4x2, f1x4x2, b5x4, scale=0.5
      - f4x3x2, f2x3x2, f2x3x2, f4x3x3, enable_gqa=true
      - f3x5x2, f1x4x2, f1x4x2, dropout_p=0.25, enable_gqa=true
      - f2x7x2, f1x7x2, f1x7x3, triu(tril(b7x7), -2), enable_gqa=true
    note: With `unfused` it is estimated as if it wrote its scores to memory, in f32.
    annotate: find_window
    infer: infer_attention
    rule: linear value
    decomposition: [*weights, "result = matmul(used, v)"]
    gradient:
      if not d_attn_mask: d_query, d_key, d_value = scaled_dot_product_attention_backward(
        grad, query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa, band=band,
        unfused=unfused)
      else: d_query, d_key, d_value, d_attn_mask = scaled_dot_product_attention_backward(
        grad, query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa, true,
        unfused=unfused)
    techniques:
      split_keys:
        <<: *split_keys
        steps: [*shares, "result = to(part * share, narrow)"]
      ring:
        <<: *ring
        steps: [*once_round, "result = to(out, narrow)"]
  scaled_dot_product_attention_backward:
    signature: "grad: float, query: float, key: float, value: float, attn_mask = None,
                dropout_p: number = 0, is_causal: bool = false, scale: number = None,
                enable_gqa: bool = false, mask_grad: bool = false, *, band: band = None,
                unfused: hint = false"
    examples:
      - f2x4x5x2, f2x4x5x3, f2x2x4x3, f2x2x4x2, is_causal=true, enable_gqa=true
      - f3x5x2, f3x5x2, f1x4x2, f1x4x2, f5x4, 0.25, mask_grad=true
      - f2x5x2, f2x5x3, f2x7x3, f2x7x2, triu(tril(b5x7, 2), -1)
      - f2x5x2, f2x5x3, f2x4x3, f2x4x2, f2x1x4
    note: The gradients of `query`, `key` and `value`, and with `mask_grad` that of `attn_mask`.
    annotate: find_window
    infer: infer_attention_backward
    rule: linear grad
    decomposition:
      - *weights
      - d_weights = einsum('...qv,...tv->...qt', grad, v) * kept
      - d_scores = weights * (d_weights - sum(d_weights * weights, -1, true))
      - *from_d_scores
      - if not mask_grad: result = [dq, dk, dv]
        else: result = [dq, dk, dv, sum_to_size(d_scores, attn_mask.shape)]
    techniques:  # each finds the log-sum-exp and the result again, as they are not kept
      split_keys:
        <<: *split_keys
        steps:
          - *shares
          - lse = top + log(total)
          - delta = all_reduce(sum(to(grad, wide) * part, -1, true) * share)
          - *block_backward
          - result = [a, b, c]
      ring:  # the gradients of the keys and values go round with them
        <<: *ring
        steps:
          - *once_round
          - delta = sum(grad * out, -1, true)
          - [*own_keys, *send_on, *block_backward, "dq = to(a, wide)", dk = b, dv = c]
          - for each other rank:
              - [*turn, dk = pass_on(dk), dv = pass_on(dv), *block_backward]
              - [dq = dq + a, dk = dk + b, dv = dv + c]
          - result = [to(dq, narrow), pass_on(dk), pass_on(dv)]
  attention_block:
    signature: "query: float, key: float, value: float, attn_mask = None, is_causal: bool = false,
                scale: number = None, enable_gqa: bool = false, *, unfused: hint = false"
    examples: ["f4x5x3, f2x4x3, f2x4x2, is_causal=true, enable_gqa=true", "f5x2, f4x2, f3x4x2, f5x4"]
    note: Attention, and the log-sum-exp of each query's scores, in f32 or f64. That is `-inf` if
      all are masked.
    infer: infer_attention
    variant: true
    decomposition:
      - *scores
      - out = matmul(safe_softmax(scores, -1), v)
      - result = [out, expand_as(logsumexp(scores, -1, true), sum(out, -1, true))]
  attention_merge:
    signature: "out: float, lse: float, other: float, other_lse: float"
    examples: ["f3x5x2, f3x5x1, f3x5x2, f3x5x1"]
    note: What `attention_block` gives for the keys of both, in f32 or f64.
    infer: infer_merge
    decomposition:
      - both = logaddexp(lse, other_lse)
      - shift = nan_to_num(both)
      - result = [out * exp(lse - shift) + other * exp(other_lse - shift), both]
  attention_block_backward:
    signature: "grad: float, query: float, key: float, value: float, lse: float, delta: float,
                attn_mask = None, is_causal: bool = false, scale: number = None,
                enable_gqa: bool = false, *, unfused: hint = false"
    examples: ["f4x5x2, f4x5x3, f2x4x3, f2x4x2, f4x5x1, f4x5x1, is_causal=true, enable_gqa=true"]
    note: One block's terms of the gradients of `query`, `key` and `value`. `lse` is that of all the
      keys, and `delta` each query's sum of `grad` times the whole attention's result.
    infer: infer_attention_backward
    variant: true
    decomposition:
      - *scores
      - used = exp(scores - nan_to_num(lse))
      - d_scores = used * (einsum('...qv,...tv->...qt', grad, v) - delta)
      - *from_d_scores
      - result = [dq, dk, dv]
