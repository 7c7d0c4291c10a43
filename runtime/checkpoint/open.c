// Finds and maps the files of a checkpoint.
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static sg_stored_file *add_file(sg_checkpoint *checkpoint, const char *path, sg_error *error) {
    size_t path_size = strlen(path) + 1;
    sg_stored_file *file = checkpoint ? calloc(1, sizeof *file + path_size) : NULL;
    if (!file) {
        sg_error_set(error, SG_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    memcpy(file->path, path, path_size);
    file->next = checkpoint->files;
    return checkpoint->files = file;
}

static bool map_file(sg_stored_file *file, sg_error *error) {
    struct stat status;
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *problem = NULL;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        problem = strerror(errno);
    else if (!S_ISREG(status.st_mode))
        problem = "not a regular file";
    else if (status.st_size > 0) {
        file->size = (size_t)status.st_size;
        file->bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        file->mapped = file->bytes != MAP_FAILED;
        problem = file->mapped ? NULL : strerror(errno);
    }
    if (descriptor >= 0)
        close(descriptor);
    return !problem || FILE_ERROR(error, "cannot read %s: %s", file->path, problem);
}

static bool open_file(sg_checkpoint *checkpoint, const char *path, sg_error *error) {
    sg_stored_file *file = add_file(checkpoint, path, error);
    return file && map_file(file, error) && sg_read_header(checkpoint, file, error);
}

static bool join_path(char path[PATH_MAX], const char *folder, size_t folder_length,
                      const char *name, sg_error *error) {
    const char *slash = folder_length && folder[folder_length - 1] != '/' ? "/" : "";
    return snprintf(path, PATH_MAX, "%.*s%s%s", (int)folder_length, folder, slash, name) <
               PATH_MAX ||
           FILE_ERROR(error, "the path of %s is too long", name);
}

static const sg_stored_file *open_once(sg_checkpoint *checkpoint, const char *path,
                                       sg_error *error) {
    for (const sg_stored_file *file = checkpoint->files; file; file = file->next)
        if (strcmp(file->path, path) == 0)
            return file;
    return open_file(checkpoint, path, error) ? checkpoint->files : NULL;
}

// A file may hold more than the index puts in it, such as a stale copy of another file's tensor.
static void keep_indexed(sg_checkpoint *checkpoint, const json_t *weight_map,
                         size_t folder_length) {
    size_t kept = 0;
    for (size_t i = 0; i < checkpoint->count; i++) {
        const sg_stored *tensor = &checkpoint->tensors[i];
        const char *file = json_string_value(json_object_get(weight_map, tensor->name));
        if (file && strcmp(tensor->path + folder_length, file) == 0)
            checkpoint->tensors[kept++] = *tensor;
    }
    checkpoint->count = kept;
}

static bool open_indexed(sg_checkpoint *checkpoint, const char *index, json_t *weight_map,
                         sg_error *error) {
    if (!json_is_object(weight_map))
        return FILE_ERROR(error, "%s is not an index: it has no `weight_map`", index);
    const char *slash = strrchr(index, '/'), *name;
    size_t folder_length = slash ? (size_t)(slash + 1 - index) : 0;
    json_t *entry;
    json_object_foreach(weight_map, name, entry) {
        char path[PATH_MAX];
        if (!json_is_string(entry))
            return FILE_ERROR(error, "%s names no file for `%s`", index, name);
        if (!join_path(path, index, folder_length, json_string_value(entry), error))
            return false;
        const sg_stored_file *file = open_once(checkpoint, path, error);
        if (!file)
            return false;
        if (!json_object_get(file->header, name))
            return FILE_ERROR(error, "%s lacks `%s`, which %s puts there", path, name, index);
    }
    keep_indexed(checkpoint, weight_map, folder_length);
    return true;
}

static bool open_index(sg_checkpoint *checkpoint, const char *path, sg_error *error) {
    json_error_t syntax;
    json_t *index = json_load_file(path, JSON_REJECT_DUPLICATES, &syntax);
    if (!index)
        return FILE_ERROR(error, "cannot read %s: %s", path, syntax.text);
    bool opened = open_indexed(checkpoint, path, json_object_get(index, "weight_map"), error);
    json_decref(index);
    return opened;
}

// The one file comes first, as in transformers, which leaves an old index when it saves one.
static bool open_folder(sg_checkpoint *checkpoint, const char *folder, sg_error *error) {
    char single[PATH_MAX], index[PATH_MAX];
    if (!join_path(single, folder, strlen(folder), FOLDER_FILE, error) ||
        !join_path(index, folder, strlen(folder), FOLDER_FILE ".index.json", error))
        return false;
    return access(single, F_OK) != 0 && access(index, F_OK) == 0
               ? open_index(checkpoint, index, error)
               : open_file(checkpoint, single, error);
}

// Where transformers' own FP8 has it, or else compressed-tensors. Without it, sg_scale_resolve()
// refuses the weights that it would have settled.
static void read_block_size(sg_checkpoint *checkpoint, const char *beside) {
    char path[PATH_MAX];
    const char *slash = strrchr(beside, '/');
    if (!join_path(path, beside, slash ? (size_t)(slash + 1 - beside) : 0, "config.json", NULL))
        return;
    json_t *config = json_load_file(path, 0, NULL);
    json_t *scheme = json_object_get(config, "quantization_config");
    json_t *size = json_object_get(scheme, "weight_block_size");
    if (!size)
        json_unpack(scheme, "{s:{s:{s:{s:o}}}}", "config_groups", "group_0", "weights",
                    "block_structure", &size);
    for (size_t i = 0; i < 2; i++)
        checkpoint->block_size[i] = json_integer_value(json_array_get(size, i));
    json_decref(config);
}

static bool open_any(sg_checkpoint *checkpoint, const char *path, sg_error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return open_folder(checkpoint, path, error);
    const char *extension = strrchr(path, '.');
    return extension && strcmp(extension, ".json") == 0 ? open_index(checkpoint, path, error)
                                                        : open_file(checkpoint, path, error);
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const sg_stored *)left)->name, ((const sg_stored *)right)->name);
}

static sg_checkpoint *finish(sg_checkpoint *checkpoint, bool opened) {
    if (!opened) {
        sg_checkpoint_close(checkpoint);
        return NULL;
    }
    if (checkpoint->count)
        qsort(checkpoint->tensors, checkpoint->count, sizeof(sg_stored), by_name);
    for (size_t i = 0; i < checkpoint->count; i++)
        checkpoint->has_scales |= strstr(checkpoint->tensors[i].name, "weight_scale") ||
                                  strstr(checkpoint->tensors[i].name, "_scale_inv");
    // Other tools drop the metadata when they write a file again.
    checkpoint->run_count = checkpoint->is_saved ? checkpoint->run_count : -1;
    checkpoint->is_saved |= sg_checkpoint_find(checkpoint, OPTIMIZER_STEP) != NULL;
    return checkpoint;
}

sg_checkpoint *sg_checkpoint_open(const char *path, sg_error *error) {
    sg_checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    checkpoint = finish(checkpoint, checkpoint ? open_any(checkpoint, path, error)
                                               : FILE_ERROR(error, "out of memory"));
    if (checkpoint && checkpoint->files)
        read_block_size(checkpoint, checkpoint->files->path);
    return checkpoint;
}

sg_checkpoint *sg_checkpoint_open_memory(const char *name, const void *bytes, size_t size,
                                         sg_error *error) {
    sg_checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    sg_stored_file *file = add_file(checkpoint, name, error);
    if (file) {
        file->bytes = bytes;
        file->size = size;
    }
    return finish(checkpoint, file && sg_read_header(checkpoint, file, error));
}

void sg_checkpoint_close(sg_checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    for (sg_stored_file *file = checkpoint->files, *next; file; file = next) {
        next = file->next;
        if (file->mapped)
            munmap((void *)file->bytes, file->size);
        json_decref(file->header);
        free(file);
    }
    free(checkpoint->tensors);
    free(checkpoint);
}

const sg_stored *sg_checkpoint_find(const sg_checkpoint *checkpoint, const char *name) {
    if (!checkpoint->count)
        return NULL;
    return bsearch(&(sg_stored){.name = name}, checkpoint->tensors, checkpoint->count,
                   sizeof(sg_stored), by_name);
}

const sg_stored *sg_checkpoint_tensors(const sg_checkpoint *checkpoint, size_t *count) {
    *count = checkpoint->count;
    return checkpoint->tensors;
}
