title: Attention

shared:
  - &weights  # makes `weights`, and `used`, which is after dropout. A wholly masked row gives zeros.
    - if enable_gqa:
        - group = size(query, -3) // max(size(key, -3), 1)
        - k = repeat_interleave(key, group, -3)
        - v = repeat_interleave(value, group, -3)
      else: [k = key, v = value]
    - scores = einsum('...qe,...te->...qt', query, k) * scale
    - if is_causal: scores = where(le(arange(size(key, -2)), positions(query, -2)), scores, -inf)
      if masking is bool: scores = where(attn_mask, scores, -inf)
      if masking is added: scores = scores + type_as(attn_mask, scores)
    - weights = safe_softmax(scores, -1)
    - kept = 1
    - if dropout_p: kept = ge(noise(query, size(key, -2)), dropout_p) / (1 - dropout_p)
    - used = weights * kept

ops:
  scaled_dot_product_attention:
    signature: "query: float, key: float, value: float, attn_mask = None, dropout_p: number = 0,
                is_causal: bool = false, scale: number = None, enable_gqa: bool = false"
    examples:
      - f2x4x5x3, f2x2x4x3, f2x2x4x2, is_causal=true, enable_gqa=true
      - f2x3x5x2, f2x3x4x2, f2x3x4x3, f3x1x4
      - f3x5x2, f1x4x2, f1x4x2, b5x4, scale=0.5
      - f4x3x2, f2x3x2, f2x3x2, f4x3x3, enable_gqa=true
      - f3x5x2, f1x4x2, f1x4x2, dropout_p=0.25, enable_gqa=true
    infer: infer_attention
    rule: linear value
    decomposition: [*weights, "result = matmul(used, v)"]
    gradient:
      if not d_attn_mask: d_query, d_key, d_value = scaled_dot_product_attention_backward(
        grad, query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
      else: d_query, d_key, d_value, d_attn_mask = scaled_dot_product_attention_backward(
        grad, query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa, true)
  scaled_dot_product_attention_backward:
    signature: "grad: float, query: float, key: float, value: float, attn_mask = None,
                dropout_p: number = 0, is_causal: bool = false, scale: number = None,
                enable_gqa: bool = false, mask_grad: bool = false"
    examples:
      - f2x4x5x2, f2x4x5x3, f2x2x4x3, f2x2x4x2, is_causal=true, enable_gqa=true
      - f3x5x2, f3x5x2, f1x4x2, f1x4x2, f5x4, 0.25, mask_grad=true
    note: The gradients of `query`, `key` and `value`, and with `mask_grad` that of `attn_mask`.
    infer: infer_attention_backward
    rule: linear grad
    decomposition:
      - *weights
      - d_weights = einsum('...qv,...tv->...qt', grad, v) * kept
      - d_scores = weights * (d_weights - sum(d_weights * weights, -1, true))
      - dq = sum_to_size(matmul(d_scores, k) * scale, query.shape)
      - dk = einsum('...qt,...qe->...te', d_scores, query) * scale
      - if enable_gqa: dk = sum(unflatten(dk, -3, [size(key, -3), group]), -3)
      - dk = sum_to_size(dk, key.shape)
      - dv = einsum('...qt,...qv->...tv', used, grad)
      - if enable_gqa: dv = sum(unflatten(dv, -3, [size(key, -3), group]), -3)
      - dv = sum_to_size(dv, value.shape)
      - if not mask_grad: result = [dq, dk, dv]
        else: result = [dq, dk, dv, sum_to_size(d_scores, attn_mask.shape)]
