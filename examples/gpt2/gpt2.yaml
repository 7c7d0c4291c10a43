# GPT-2 with a KV cache, split as in Megatron-LM. Each run reads T new tokens. Parameters have the
# names of openai-community/gpt2's checkpoint, so there is nothing to map.
mesh: {tp: 1}
dims:
  T: {max: 64}
  CONTEXT: 1024
  VOCAB: 50257
  LAYERS: 12
  HEADS: 12
  HEAD: 64
  WIDTH: HEADS * HEAD
strict: true

modules:
  dense:
    inputs: [x]
    params: {weight: [IN, OUT], bias: [OUT]}
    ops:
      - y = addmm(bias, x, weight)
    outputs: [y]

  norm:
    inputs: [x]
    params: {weight: [WIDTH], bias: [WIDTH]}
    ops:
      - y = layer_norm(x, [WIDTH], weight, bias)
    outputs: [y]

  # A custom op, so that its kernel reads only the part of the cache that is filled.
  attend:
    inputs: [q, keys, values, positions]
    rule: "t h e!, s! h e!, s! h e!, t -> t h e!"
    ops:
      - seen = le(arange(CONTEXT), unsqueeze(positions, 1))
      - heads = scaled_dot_product_attention(transpose(q, 0, 1), transpose(keys, 0, 1), transpose(values, 0, 1), seen)
      - y = transpose(heads, 0, 1)
    outputs: [y]

  attention:
    inputs: [x, positions]
    state:
      key_cache: [CONTEXT, HEADS, HEAD]
      value_cache: [CONTEXT, HEADS, HEAD]
    ops:
      - c_attn = dense(x, IN=WIDTH, OUT=3 * WIDTH)
      - q, k, v = split(reshape(c_attn, [T, 3 * HEADS, HEAD]), HEADS, dim=1)
      - keys = index_copy(key_cache, 0, positions, k)
      - values = index_copy(value_cache, 0, positions, v)
      - heads = attend(q, keys, values, positions)
      - c_proj = dense(reshape(heads, [T, WIDTH]), IN=WIDTH, OUT=WIDTH)
    updates: {key_cache: keys, value_cache: values}
    outputs: [c_proj]

  mlp:
    inputs: [x]
    ops:
      - c_fc = dense(x, IN=WIDTH, OUT=4 * WIDTH)
      - c_proj = dense(gelu(c_fc, approximate="tanh"), IN=4 * WIDTH, OUT=WIDTH)
    outputs: [c_proj]

  block:
    inputs: [x, positions]
    ops:
      - ln_1 = norm(x)
      - attn = attention(ln_1, positions)
      - middle = x + attn
      - ln_2 = norm(middle)
      - mlp = mlp(ln_2)
      - y = middle + mlp
    outputs: [y]

inputs:
  tokens: {shape: [T], dtype: i32}
  positions: {shape: [T], dtype: i32}
params:
  wte.weight: [VOCAB, WIDTH]
  wpe.weight: [CONTEXT, WIDTH]
ops:
  - wte = embedding(tokens, wte.weight)
  - h = block(wte + embedding(positions, wpe.weight), positions, repeat=LAYERS)
  - ln_f = norm(h)
  - logits = linear(ln_f, wte.weight)
outputs: [logits]

layouts:
  wte.weight: {tp: S(0)}
  h.*.attn.c_attn.weight: {tp: "SS(1,3)"}
  h.*.attn.c_attn.bias: {tp: "SS(0,3)"}
  h.*.attn.*_cache: {tp: S(1)}
  h.*.mlp.c_fc.weight: {tp: S(1)}
  h.*.mlp.c_fc.bias: {tp: S(0)}
  h.*.*.c_proj.weight: {tp: S(0)}
  h.*.*.c_proj: R
  wte: R
  logits: R
