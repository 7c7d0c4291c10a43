title: Fused ops

ops:
  mhc_post:
    aliases: npu_mhc_post
    signature: "x: float, h_res: float, h_out: float, h_post: float"
    examples: ["f3x5x2x4, f3x5x2x2, f3x5x4, f3x5x2", "f5x2x3, f5x2x2, f5x3, f5x2"]
    note: "`y[j, d]` is the sum over `i` of `h_res[i, j] x[i, d]`, plus `h_post[j] h_out[d]`."
    infer: infer_mhc_post
    decomposition:
      - mixed = einsum('...ij,...id->...jd', type_as(h_res, x), x)
      - result = mixed + unsqueeze(h_post, -1) * unsqueeze(h_out, -2)
  mhc_pre_sinkhorn:
    aliases: npu_mhc_pre_sinkhorn
    signature: "x: float, phi: float, alpha: float, bias: float, num_iters: int = 20,
                hc_eps: number = 1e-6, norm_eps: number = 1e-6"
    examples: ["f5x2x3, f8x6, f3, f8, 3"]
    note: Gives `h_in, h_post, h_res`, as defined under "Hyper-connections".
    infer: infer_mhc_pre
    decomposition:
      - n = size(x, -2)
      - wide = type_as(x, phi)
      - v = flatten(wide, -2)
      - m = linear(v, phi) * rsqrt(mean(square(v), -1, true) + norm_eps)
      - m0, m1, m2 = split(m, [n, n, n * n], -1)
      - b0, b1, b2 = split(bias, [n, n, n * n])
      - a0, a1, a2 = unbind(alpha)
      - h_pre = type_as(sigmoid(a0 * m0 + b0) + hc_eps, phi)
      - rows = softmax(unflatten(a2 * m2 + b2, -1, [n, n]), -1) + hc_eps
      - h_res = sinkhorn_rounds(rows / (sum(rows, -2, true) + hc_eps), num_iters - 1, hc_eps)
      - result = [einsum('...n,...nc->...c', h_pre, wide), 2 * sigmoid(a1 * m1 + b1), h_res]
  sinkhorn_rounds:
    signature: "input: float, rounds: int, eps: number"
    examples: ["p5x3x3, 2, 1e-6"]
    note: Divides the rows by their sums plus `eps`, then the columns, `rounds` times.
    infer: infer_sinkhorn
  rotary_position_embedding:
    signature: "x: float, cos: float, sin: float"
    examples: ["f3x5x4, f5x4, f5x4"]
    note: "`x * cos + cat([-hi, lo], -1) * sin`, where `lo` and `hi` are the halves of `x`."
    infer: infer_rotary
    decomposition:
      - lo, hi = chunk(x, 2, -1)
      - result = x * cos + cat([-hi, lo], -1) * sin
