# What `hardware: {device: NAME}` stands for. The rates are those of NVIDIA's data sheets for the SXM
# boards, without sparsity. `memory` is the capacity less a tenth, which is left to the driver, NCCL
# and the kernels' workspaces.
a100-40gb: {flops: 312 TFLOP/s, memory_bandwidth: 1555 GB/s, memory: 0.9 * 40 GiB}
a100-80gb: {flops: 312 TFLOP/s, memory_bandwidth: 2039 GB/s, memory: 0.9 * 80 GiB}
h100: {flops: 989 TFLOP/s, memory_bandwidth: 3350 GB/s, memory: 0.9 * 80 GiB}
h200: {flops: 989 TFLOP/s, memory_bandwidth: 4800 GB/s, memory: 0.9 * 140 GiB}
b200: {flops: 2250 TFLOP/s, memory_bandwidth: 7700 GB/s, memory: 0.9 * 179 GiB}
