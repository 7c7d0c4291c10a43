// A file that several machines write under a name of its own, and that then replaces another in one
// step. Each function returns false after an error.
#pragma once

#include "shardgen/error.h"

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Start with `descriptor` -1.
typedef struct DraftFile {
    char target[PATH_MAX], path[PATH_MAX];
    int descriptor;
    DIR *folder; // on the rank that made it
} DraftFile;

// A number that no other save will have.
uint64_t sg_draft_id(void);

// `target` may be a folder, as for sg_checkpoint_open().
bool sg_draft_name(DraftFile *draft, const char *target, uint64_t id, sg_error *error);

// One rank makes it, and removes those that earlier saves left behind.
bool sg_draft_create(DraftFile *draft, sg_error *error);

// Any may then write, and must close it to have its bytes on the disk.
bool sg_draft_write(DraftFile *draft, const char *bytes, size_t size, int64_t offset,
                    sg_error *error);
bool sg_draft_close(DraftFile *draft, sg_error *error);

// On the rank that made it, once all have closed it.
bool sg_draft_commit(DraftFile *draft, sg_error *error);

// Removes it, unless it was committed.
void sg_draft_free(DraftFile *draft);
