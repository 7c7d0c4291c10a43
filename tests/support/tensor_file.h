// Builds a safetensors file. Start from `TensorFile file = tensor_file_new(arena)`.
#pragma once

#include "base/text.h"
#include "shardgen/layout.h"

typedef struct TensorFile {
    Text entries, data;
} TensorFile;

TensorFile tensor_file_new(Arena *arena);

// Stores the values as `dtype`.
void tensor_file_add(TensorFile *file, const char *name, sg_dtype dtype, int dim_count,
                     const int64_t *shape, const float *values);

// The bytes of a file that has this JSON for its header, valid or not.
Text tensor_file_frame(const char *header, Text data);

Text tensor_file_bytes(const TensorFile *file);
void write_bytes(const char *path, Text bytes);
