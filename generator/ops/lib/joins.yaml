title: Joins and splits

shared:
  - &widened_cat {signature: "tensors: tensors", infer: infer_widened_cat}
  - &cut {kernel: cut, strided: true, gradient: "d_input = cat(grad, dim)"}

ops:
  cat:
    aliases: [concat, concatenate]
    signature: "tensors: tensors, dim: int = 0"
    examples: ["[f5x3, f5x3], 1", "[f5x4, f5x2, f5x3], -1", "[f3x5]", "[f0x3, f5x3, i5x3]"]
    infer: infer_cat
    kernel: join
    gradient: d_tensors = split(grad, lengths, dim)
  stack:
    signature: "tensors: tensors, dim: int = 0"
    examples: ["[f5x3, f5x3], 1", "[f, f, f]"]
    infer: infer_stack
    kernel: join
    gradient: d_tensors = unbind(grad, dim)
  vstack: {<<: *widened_cat, aliases: row_stack, examples: ["[f2x5, f3x5]", "[f5, f5]"], variant: 2}
  hstack: {<<: *widened_cat, examples: ["[f5x2, f5x3]", "[f5, f3]"], variant: 1}
  dstack: {<<: *widened_cat, examples: ["[f5x3x2, f5x3x2]", "[f5x3, f5x3]"], variant: 3}
  column_stack: {<<: *widened_cat, examples: ["[f5, f5x2]"], infer: infer_column_stack}
  split:
    - <<: *cut
      aliases: split_with_sizes
      signature: "input|tensor, split_size_or_sections|split_size|split_sizes: size, dim: int = 0"
      examples: ["f5x6, 3, 1", "f7x3, 3"]
      infer: infer_split_evenly
    - <<: *cut
      signature: "input|tensor, split_size_or_sections|split_size|split_sizes: sizes, dim: int = 0"
      examples: ["f5x8, [4, 2, 2], 1", "f5x3, [5, 0]"]
      infer: infer_split
  chunk:
    <<: *cut
    signature: "input|tensor, chunks: int, dim: int = 0"
    examples: ["f5x6, 2, 1", "f5x3, 4"]
    infer: infer_chunk
  tensor_split:
    - <<: *cut
      signature: "input|tensor, indices_or_sections|sections: int, dim: int = 0"
      examples: ["f5x7, 3, 1"]
      infer: infer_tensor_split
    - <<: *cut
      signature: "input|tensor, indices_or_sections|indices: ints, dim: int = 0"
      examples: ["f5x7, [2, -1], 1"]
      infer: infer_tensor_split
  vsplit:
    - {signature: "input, sections: int", examples: ["f4x3, 2"], as: &rows "result = tensor_split(input, sections)"}
    - {signature: &at_indices "input, sections|indices: ints", examples: ["f4x3, [1]"], as: *rows}
  hsplit:
    - signature: "input, sections: int"
      examples: ["f3x4, 2"]
      as: &columns result = tensor_split(input, sections, min(input.ndim - 1, 1))
    - {signature: *at_indices, examples: ["f4, [1]"], as: *columns}
  dsplit:
    - {signature: "input, sections: int", examples: ["f2x1x4, 2"], as: &layers "result = tensor_split(input, sections, 2)"}
    - {signature: *at_indices, examples: ["f2x1x4, [1]"], as: *layers}
  unbind:
    signature: "input, dim: int = 0"
    examples: ["f5x3, 1"]
    infer: infer_unbind
    strided: true
    kernel: cut
    gradient: d_input = stack(grad, dim)
