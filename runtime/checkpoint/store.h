// The inside of a checkpoint.
#pragma once

#include "shardgen/safetensors.h"

#include <jansson.h>

typedef struct sg_stored_file {
    struct sg_stored_file *next;
    const unsigned char *bytes;
    size_t size;
    bool mapped;
    json_t *header; // holds the names of its tensors
    char path[];
} sg_stored_file;

struct sg_checkpoint {
    sg_stored_file *files;
    sg_stored *tensors;
    size_t count;
    bool has_scales;       // of weights, by the usual names
    int64_t block_size[2]; // of block scales, by config.json; zeros if it does not say
    bool is_saved;         // by sg_save(), and so has a plan's own names
    int64_t run_count;     // of the context that saved it; -1 if it does not say
};

#define FOLDER_FILE "model.safetensors" // what stands for a folder
#define OPTIMIZER_STEP "optimizer.step"

// Records the error, and is false.
#define FILE_ERROR(error, ...) (sg_error_set(error, SG_ERROR_FILE, __VA_ARGS__), false)

typedef struct ShapeText {
    char text[SG_MAX_DIMS * 22 + 3];
} ShapeText;

ShapeText sg_shape_text(int dim_count, const int64_t *dims);

// Checks the header of `file` against its size, and appends its tensors.
bool sg_read_header(sg_checkpoint *checkpoint, sg_stored_file *file, sg_error *error);

// The bytes of a file that come before these tensors, which then lie end to end. Free them. NULL
// after an error.
char *sg_write_header(const sg_stored *tensors, size_t count, uint64_t run_count, size_t *size,
                      sg_error *error);
