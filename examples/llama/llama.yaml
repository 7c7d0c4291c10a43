# Llama with a KV cache. A run reads CHUNKS micro-batches of T new tokens each, and gives the token
# that follows each. Parameters have the names of transformers' checkpoints. plan.c sets the dims,
# which here are small enough for `shardgen verify`, and edits a few lines for the model's kin.
mesh: {pp: 2, tp: 2}
dims:
  T: {max: 64}
  CHUNKS: pp
  CONTEXT: 64
  WINDOW: CONTEXT
  VOCAB: 11
  LAYERS: 4
  WIDTH: 10
  HIDDEN: 14
  HEADS: 6
  KV_HEADS: 3
  HEAD: 4
  EPS: 1e-5
microbatches: CHUNKS
pipeline: {axis: pp, stages: even, schedule: gpipe}

modules:
  dense:
    inputs: [x]
    params: {weight: [OUT, IN]}
    ops:
      - y = linear(x, weight)
    outputs: [y]

  biased:
    inputs: [x]
    params: {weight: [OUT, IN], bias: [OUT]}
    ops:
      - y = linear(x, weight, bias)
    outputs: [y]

  norm:
    inputs: [x]
    params: {weight: [WIDTH]}
    ops:
      - y = rms_norm(x, [WIDTH], weight, EPS)
    outputs: [y]

  rope:
    inputs: [x, positions, frequencies]
    rule: "t h e!, t, f! -> t h e!"
    ops:
      - angles = reshape(positions, [T, 1, 1]) * frequencies
      - a, b = chunk(x, 2, dim=-1)
      - y = cat([a * cos(angles) - b * sin(angles), b * cos(angles) + a * sin(angles)], dim=-1)
    outputs: [y]

  # A custom op, so that its kernel reads only the part of the cache that is filled.
  attend:
    inputs: [q, keys, values, positions]
    rule: "t (k g) e!, s! k e!, s! k e!, t -> t (k g) e!"
    ops:
      - behind = unsqueeze(positions, 1) - arange(CONTEXT)
      - seen = logical_and(ge(behind, 0), lt(behind, WINDOW))
      - heads = scaled_dot_product_attention(transpose(q, 0, 1), transpose(keys, 0, 1), transpose(values, 0, 1), seen, enable_gqa=true)
      - y = transpose(heads, 0, 1)
    outputs: [y]

  attention:
    inputs: [x, positions, frequencies]
    state:
      key_cache: [CONTEXT, KV_HEADS, HEAD]
      value_cache: [CONTEXT, KV_HEADS, HEAD]
    ops:
      - q_proj = dense(x, IN=WIDTH, OUT=HEADS * HEAD)
      - k_proj = dense(x, IN=WIDTH, OUT=KV_HEADS * HEAD)
      - v_proj = dense(x, IN=WIDTH, OUT=KV_HEADS * HEAD)
      - q = rope(reshape(q_proj, [T, HEADS, HEAD]), positions, frequencies)
      - k = rope(reshape(k_proj, [T, KV_HEADS, HEAD]), positions, frequencies)
      - keys = index_copy(key_cache, 0, positions, k)
      - values = index_copy(value_cache, 0, positions, reshape(v_proj, [T, KV_HEADS, HEAD]))
      - heads = attend(q, keys, values, positions)
      - o_proj = dense(flatten(heads, 1), IN=HEADS * HEAD, OUT=WIDTH)
    updates: {key_cache: keys, value_cache: values}
    outputs: [o_proj]

  mlp:
    inputs: [x]
    ops:
      - gate_proj = dense(x, IN=WIDTH, OUT=HIDDEN)
      - up_proj = dense(x, IN=WIDTH, OUT=HIDDEN)
      - down_proj = dense(silu(gate_proj) * up_proj, IN=HIDDEN, OUT=WIDTH)
    outputs: [down_proj]

  block:
    inputs: [x, positions, frequencies]
    ops:
      - input_layernorm = norm(x)
      - self_attn = attention(input_layernorm, positions, frequencies)
      - middle = x + self_attn
      - post_attention_layernorm = norm(middle)
      - mlp = mlp(post_attention_layernorm)
      - y = middle + mlp
    outputs: [y]

inputs:
  tokens: {shape: [T], dtype: i32, range: [0, VOCAB]}
  positions: {shape: [T], dtype: i32, range: [0, CONTEXT]}
params:
  model.embed_tokens.weight: [VOCAB, WIDTH]
  lm_head.weight: [VOCAB, WIDTH]
  frequencies: [HEAD / 2]
ops:
  - embedded = embedding(tokens, model.embed_tokens.weight)
  - model.layers = block(embedded, positions, frequencies, repeat=LAYERS)
  - model.norm = norm(slice(model.layers, 0, -1))
  - logits = linear(model.norm, lm_head.weight)
  - next = argmax(logits, -1)
outputs: [logits, next]

# The `unit` styles keep each query head with its KV head, whether or not the ranks divide them.
styles:
  tp:
    self_attn.[qkv]_proj: unit_colwise
    self_attn.o_proj: unit_rowwise
    mlp.gate_proj: colwise
    mlp.up_proj: colwise
    mlp.down_proj: rowwise
layouts:
  model.embed_tokens.weight: {tp: S(0)}
  lm_head.weight: {tp: S(0)}
  state **: {tp: auto}
  embedded: R
  "**.o_proj": R
  "**.down_proj": R
  logits: R
