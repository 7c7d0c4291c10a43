# One decode step of an attention layer with a KV cache. The batch changes from step to step, and the
# heads are split over tp in whole blocks: 6 heads on 4 ranks leave the last one with none.
mesh: {tp: 4}
dims: {B: {max: 5}, S: 8, H: 6, E: 4, D: 16}

# Each custom op is one kernel of the model code. Its `ops` let `shardgen verify` check its rule.
modules:
  append:
    inputs: [cache, row, position]
    rule: "b h s! e!, b (h e!), b -> b h s! e!"
    ops:
      - slot = expand(reshape(position, [B, 1, 1, 1]), [B, H, 1, E])
      - y = scatter(cache, 2, slot, reshape(row, [B, H, 1, E]))
    outputs: [y]
  attend:
    inputs: [q, keys, values, position]
    rule: "b (h e!), b h s! e!, b h s! e!, b -> b (h e!)"
    ops:
      - seen = le(arange(S), reshape(position, [B, 1, 1, 1]))
      - y = flatten(scaled_dot_product_attention(reshape(q, [B, H, 1, E]), keys, values, seen), 1)
    outputs: [y]

inputs:
  x: [B, D]
  position: {shape: [B], dtype: i32, range: [0, S]}
params:
  wq: [H * E, D]
  wk: [H * E, D]
  wv: [H * E, D]
  wo: [D, H * E]
state:
  k_cache: [B, H, S, E]
  v_cache: [B, H, S, E]
ops:
  - keys = append(k_cache, linear(x, wk), position)
  - values = append(v_cache, linear(x, wv), position)
  - heads = attend(linear(x, wq), keys, values, position)
  - y = linear(heads, wo)
updates: {k_cache: keys, v_cache: values}
outputs: [y]

layouts:
  w[qkv]: [S(0, block=E)]
  wo: [S(1, block=E)]
  state ?_cache: [S(1)]
  y: [R]
