// Reads checkpoints in the safetensors format. Link shardgen::checkpoint.
#ifndef SHARDGEN_SAFETENSORS_H
#define SHARDGEN_SAFETENSORS_H

#include "shardgen/error.h"
#include "shardgen/layout.h"

#ifdef __cplusplus
extern "C" {
#endif

// The files are mapped into memory, so only the pages that are touched are read, and they must not
// shrink while they are open. Threads may share one.
typedef struct sg_checkpoint sg_checkpoint;

// A whole tensor: dense, row-major and little-endian. Dimensions past SG_MAX_DIMS are merged into
// the last one, and the type then counts as one that shardgen lacks.
typedef struct sg_stored {
    const char *name;
    const char *path;       // of its file
    const char *dtype_name; // as the file spells it: "BF16"
    sg_dtype dtype;         // SG_DTYPE_COUNT for a type that shardgen lacks
    int dim_count;
    int64_t shape[SG_MAX_DIMS];
    int64_t numel;
    const void *data; // not always aligned
    size_t size;      // in bytes
} sg_stored;

// `path` is a safetensors file, a JSON index of several, or a folder with
// `model.safetensors` or else `model.safetensors.index.json`. NULL after an error. `error` may be
// NULL.
sg_checkpoint *sg_checkpoint_open(const char *path, sg_error *error);

// One file's bytes, which must outlive the checkpoint. `name` is what messages call it.
sg_checkpoint *sg_checkpoint_open_memory(const char *name, const void *bytes, size_t size,
                                         sg_error *error);

void sg_checkpoint_close(sg_checkpoint *checkpoint);

// NULL when it has no such tensor.
const sg_stored *sg_checkpoint_find(const sg_checkpoint *checkpoint, const char *name);

// All of them, sorted by name.
const sg_stored *sg_checkpoint_tensors(const sg_checkpoint *checkpoint, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
