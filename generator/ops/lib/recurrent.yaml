title: Recurrent networks

shared:
  - &cell
    signature: "input: float, hx: float, w_ih: float, w_hh: float, b_ih: float = None,
                b_hh: float = None"
    examples: ["f5x3, f5x2, f2x3, f2x2, f2, f2"]
  - &products ["from_input = linear(input, w_ih, b_ih)", "from_state = linear(hx, w_hh, b_hh)"]
  - &network
    signature: "input: float, hx: tensors, params: tensors, has_biases: bool, num_layers: int,
                dropout: number, train: bool, bidirectional: bool, batch_first: bool"
    examples: ["f2x3x1, f2x3x2, [f2x1, f2x2, f2x2, f2x2], false, 2, 0, false, false, false"]
    infer: infer_network

ops:
  lstm_cell:
    signature: "input: float, hx: tensors, w_ih: float, w_hh: float, b_ih: float = None,
                b_hh: float = None"
    examples: ["f5x3, [f5x2, f5x2], f8x3, f8x2, f8, f8"]
    as:
      - hx, c = hx
      - *products
      - i, f, g, o = chunk(from_input + from_state, 4, -1)
      - c = sigmoid(f) * c + sigmoid(i) * tanh(g)
      - result = [sigmoid(o) * tanh(c), c]
  gru_cell:
    <<: *cell
    examples: ["f5x3, f5x2, f6x3, f6x2, f6, f6"]
    as:
      - *products
      - input_r, input_z, input_n = chunk(from_input, 3, -1)
      - state_r, state_z, state_n = chunk(from_state, 3, -1)
      - n = tanh(input_n + sigmoid(input_r + state_r) * state_n)
      - result = lerp(n, hx, sigmoid(input_z + state_z))
  rnn_tanh_cell: {<<: *cell, as: [*products, result = tanh(from_input + from_state)]}
  rnn_relu_cell: {<<: *cell, as: [*products, result = relu(from_input + from_state)]}
  lstm:
    <<: *network
    examples: ["f3x2x1, [f1x3x1, f1x3x2], [f8x1, f8x1, f8, f8, f1x2], true, 1, 0, false, false, true"]
    note: As `nn.LSTM` calls it. It is unrolled, so the length of the sequence cannot be a run-time size.
    variant: true
  gru:
    <<: *network
    examples: ["f2x3x1, f2x3x2, [f6x1, f6x2, f6x1, f6x2], false, 1, 0, false, true, false"]
  rnn_tanh: *network
  rnn_relu: *network
