# Two layers of routed experts. Six experts leave the last of four ranks none.
mesh: {dp: 1, ep: 4}
dims: {T: 14, D: 2, X: 6, K: 2, ROOM: 4}
hardware: {bandwidth: 1, latency: 0}
microbatches: 2
inputs:
  x: [T, D]
  ids: {shape: [T, K], dtype: i64}
params:
  w: [X, D, D]
ops:
  - rows, ends = dispatch(x, ids, X)
  - h = combine(grouped_mm(rows, w, ends), ids)
  - more_rows, more_ends = dispatch(h, ids, X)
  - y = combine(grouped_mm(more_rows, w, more_ends), ids)
outputs: [y]
fsdp: []
expert_capacity: ROOM
styles: {ep: {"*rows": ep_dispatch_experts}}
layouts:
  "[xhy]": [S(0), S(0)]
  ids: [S(0), S(0)]
  w: [R, S(0)]
