// Fills a rank's parameters from a checkpoint, reading only that rank's bytes. Link
// shardgen::checkpoint.
//
//     sg_checkpoint *checkpoint = sg_checkpoint_open(folder, &error);
//     sg_status status = checkpoint ? sg_load(checkpoint, context, NULL, &error) : error.status;
//     sg_checkpoint_close(checkpoint);
//
// A parameter is found under the names that the plan's `checkpoint` gives it or else under its own,
// or that of a weight tied to it. `options` and `error` may be NULL.
#ifndef SHARDGEN_CHECKPOINT_H
#define SHARDGEN_CHECKPOINT_H

#include "shardgen/context.h"
#include "shardgen/safetensors.h"

#ifdef __cplusplus
extern "C" {
#endif

// Start from all zeros.
typedef struct sg_load_options {
    // Between floating-point types, and from a quantised weight with its scale. Without it, a type
    // that differs is an error.
    bool convert;
    const int *skip; // parameters that model code fills itself, as it does RoPE's frequencies
    size_t skip_count;
} sg_load_options;

// Loads every parameter of a context, after sg_allocate(), in host memory. After an error, nothing
// has been written.
sg_status sg_load(const sg_checkpoint *checkpoint, sg_context *context,
                  const sg_load_options *options, sg_error *error);

// The two halves of that, for buffers of your own. The first compares the names, shapes and types
// of all the parameters; the second checks one tensor again, and writes its shard to host memory.
sg_status sg_load_check(const sg_checkpoint *checkpoint, const sg_plan *plan,
                        const sg_load_options *options, sg_error *error);
sg_status sg_load_tensor(const sg_checkpoint *checkpoint, const sg_view *view, int tensor,
                         void *data, size_t bytes, const sg_load_options *options, sg_error *error);

#ifdef __cplusplus
}
#endif
#endif
