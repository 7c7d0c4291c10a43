// Saves the parameters and state of all ranks as one safetensors file, and fills a rank's shards
// from such files, on any mesh. Link shardgen::checkpoint.
//
//     sg_checkpoint *checkpoint = sg_checkpoint_open(path, &error);
//     sg_status status = checkpoint ? sg_resume(checkpoint, context, NULL, &error) : error.status;
//     sg_checkpoint_close(checkpoint);
//     ...
//     status = sg_save(context, path, NULL, &error);
//
// A parameter is found under the names that the plan's `checkpoint` gives it or else under its own,
// or that of a weight tied to it. In a file from sg_save(), its own come first. `options` and
// `error` may be NULL.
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
    const int *skip; // tensors that model code fills itself, as it does RoPE's frequencies
    size_t skip_count;
} sg_load_options;

// Loads every parameter of a context, after sg_allocate(), and starts its optimizer anew. A rank
// does so alone, and reads only its own bytes. After an error, nothing has been written.
sg_status sg_load(const sg_checkpoint *checkpoint, sg_context *context,
                  const sg_load_options *options, sg_error *error);

// The same, and also the state and sg_run_count(), if the checkpoint has them. A part of a state is
// an error.
sg_status sg_resume(const sg_checkpoint *checkpoint, sg_context *context,
                    const sg_load_options *options, sg_error *error);

// The two halves of sg_load(), for buffers of your own. The first compares the names, shapes and
// types of all the parameters; the second checks one tensor again, and writes its shard to host
// memory.
sg_status sg_load_check(const sg_checkpoint *checkpoint, const sg_plan *plan,
                        const sg_load_options *options, sg_error *error);
sg_status sg_load_tensor(const sg_checkpoint *checkpoint, const sg_view *view, int tensor,
                         void *data, size_t bytes, const sg_load_options *options, sg_error *error);

// Start from all zeros.
typedef struct sg_save_options {
    bool parameters_only;
    size_t block_bytes; // what a rank writes at once: a multiple of the page size; 0: 4 MiB
} sg_save_options;

// All ranks call it together, between runs, with one path on a file system that they share: a file,
// or a folder to hold `model.safetensors`. Whatever happens, that holds the old checkpoint or the
// new one, whole. An error on one rank is an error on all.
sg_status sg_save(sg_context *context, const char *path, const sg_save_options *options,
                  sg_error *error);

#ifdef __cplusplus
}
#endif
#endif
