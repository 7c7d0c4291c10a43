# What `hardware: {device: NAME}` stands for. docs/planning.md says what each key means.
#
# Sources:
# - `flops`, `memory_bandwidth` and `bandwidth` (NVLink, one way): NVIDIA's data sheets for the SXM
#   boards, without sparsity. f32 is true f32, as PyTorch's default is, and not TF32.
# - `per_node` and `network`: NVIDIA's DGX of that generation, with one adapter for each device.
# - `memory`: the capacity less a tenth, which is left to the driver, NCCL and workspaces.
# - `wave`: the multiprocessors, each with a tile of 128 x 256.
# - The other efficiencies and times: round figures, chosen with the published runs of
#   docs/planning.md in view. None were measured on a B200, which takes the H200's.

a100-80gb: &a100
  flops: {f64: 19.5 TFLOP/s, f32: 19.5 TFLOP/s, f16: 312 TFLOP/s, bf16: 312 TFLOP/s,
          f8e4m3: 312 TFLOP/s, f8e5m2: 312 TFLOP/s, i8: 624 TFLOP/s, u8: 624 TFLOP/s}
  memory_bandwidth: 2039 GB/s
  memory: 0.9 * 80 GiB
  bandwidth: 300 GB/s
  per_node: 8
  network: 200 Gb/s
  wave: 108 * 128 * 256

  matmul_efficiency: 0.92
  unaligned_efficiency: 0.35
  attention_efficiency: 0.55
  memory_efficiency: 0.7
  unhidden: 1
  kernel_latency: 5 us
  launch: 30 us
  link_efficiency: 0.65
  network_efficiency: 0.8
  latency: 8 us
  hop_latency: 5 us
  network_latency: 20 us
  contention: 0.15
  straggle: 0.008

a100-40gb:
  <<: *a100
  memory_bandwidth: 1555 GB/s
  memory: 0.9 * 40 GiB

h100: &h100
  <<: *a100
  flops: {f64: 67 TFLOP/s, f32: 67 TFLOP/s, f16: 989 TFLOP/s, bf16: 989 TFLOP/s,
          f8e4m3: 1979 TFLOP/s, f8e5m2: 1979 TFLOP/s, i8: 1979 TFLOP/s, u8: 1979 TFLOP/s}
  memory_bandwidth: 3350 GB/s
  bandwidth: 450 GB/s
  network: 400 Gb/s
  wave: 132 * 128 * 256

  matmul_efficiency: 0.75
  unaligned_efficiency: 0.15
  attention_efficiency: 0.23 # between the kernels of 2023, at 0.19, and today's
  memory_efficiency: 0.8
  kernel_latency: 2 us
  launch: 12 us
  link_efficiency: 0.8
  hop_latency: 3 us
  network_latency: 10 us
  contention: 0.25

h200: &h200
  <<: *h100
  memory_bandwidth: 4800 GB/s
  memory: 0.9 * 140 GiB

  matmul_efficiency: 0.8
  attention_efficiency: 0.3
  memory_efficiency: 0.85

b200:
  <<: *h200
  flops: {f64: 37 TFLOP/s, f32: 75 TFLOP/s, f16: 2250 TFLOP/s, bf16: 2250 TFLOP/s,
          f8e4m3: 4500 TFLOP/s, f8e5m2: 4500 TFLOP/s, i8: 4500 TFLOP/s, u8: 4500 TFLOP/s}
  memory_bandwidth: 7700 GB/s
  memory: 0.9 * 179 GiB
  bandwidth: 900 GB/s
  wave: 148 * 128 * 256
