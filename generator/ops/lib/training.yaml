title: Optimizers and micro-batches

shared:
  - &gradient
    - if scale: grad = grad * scale
    - if maximize: grad = -grad
  - &over_microbatches
    signature: "input: float"
    examples: ["f5x6"]
    infer: infer_over_microbatches
    kernel: kernel_copy
    gradient: d_input = grad

ops:
  adamw:
    signature: "param: float, grad: float, exp_avg: float, exp_avg_sq: float, step: index,
                max_exp_avg_sq: float = None, scale: float = None, lr: operand = 1e-3,
                beta1: number = 0.9, beta2: number = 0.999, eps: number = 1e-8,
                weight_decay: number = 1e-2, maximize: bool = false"
    examples: ["f5x6, f5x6, f5x6, p5x6, i", "f5, f5, f5, p5, i, p5, p, p, maximize=true"]
    note: One step of `torch.optim.AdamW`, after `step` others, on `grad` times `scale`. It gives the
      next `param` and moments, each in place.
    infer: infer_optimizer
    decomposition:
      - *gradient
      - taken = type_as(abs(step) + 1, param)
      - m = beta1 * exp_avg + (1 - beta1) * grad
      - v = beta2 * exp_avg_sq + (1 - beta2) * square(grad)
      - if max_exp_avg_sq: top = maximum(max_exp_avg_sq, v)
        else: top = v
      - root = sqrt(top / (1 - beta2 ** taken)) + eps
      - next = param * (1 - lr * weight_decay) - lr * m / (1 - beta1 ** taken) / root
      - if max_exp_avg_sq: result = [next, m, v, top]
        else: result = [next, m, v]
  sgd:
    signature: "param: float, grad: float, step: index, momentum_buffer: float = None,
                scale: float = None, lr: operand = 1e-3, momentum: number = 0, dampening: number = 0,
                weight_decay: number = 0, nesterov: bool = false, maximize: bool = false"
    examples: ["f5x6, f5x6, i", "f5, f5, i, f5, p, p, 0.9, weight_decay=0.1, nesterov=true"]
    note: The same for `torch.optim.SGD`.
    infer: infer_optimizer
    decomposition:
      - *gradient
      - push = grad + weight_decay * param
      - if momentum_buffer:
          - kept = where(eq(step, 0), push, momentum * momentum_buffer + (1 - dampening) * push)
          - if nesterov: result = [param - lr * (push + momentum * kept), kept]
            else: result = [param - lr * kept, kept]
        else: result = param - lr * push
  master_copy:
    signature: "master: float, param: float, step: index"
    examples: ["f5x6, f5x6, i"]
    note: "`param` while `step` is 0, and `master` afterwards, in place of `master`."
    infer: infer_master_copy
    decomposition: result = where(eq(step, 0), type_as(param, master), master)
  sum_of_squares:
    signature: "input: float"
    examples: ["f5x6"]
    note: Of all elements, in f32 or f64.
    infer: infer_sum_of_squares
    decomposition: result = sum(square(to(input, wide)))
  clip_scale:
    signature: "norm: float, max_norm: number"
    examples: ["p, 0.5"]
    note: The factor by which `clip_grad_norm_` scales gradients of this norm.
    infer: infer_elementwise
    decomposition: result = clamp(max_norm / (norm + 1e-6), max=1)
  accumulate:
    <<: *over_microbatches
    variant: SG_ACCUMULATE
    note: The sum over the micro-batches, in f32 or wider. It needs no kernel, and its result can only be an output.
  average:
    <<: *over_microbatches
    variant: SG_AVERAGE
    note: The same for their mean, in the input's type.
