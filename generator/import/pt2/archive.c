#include "import/pt2/archive.h"

#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

static const char *const how_to_save =
    "write it with torch.export.save(torch.export.export(model, inputs), path)";

static bool fail_to_open(const Archive *archive, int code) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    if (code == ZIP_ER_NOZIP) {
        fail(archive->diag, archive->source, TAG_SYNTAX,
             "this is not a zip archive, or not all of one");
        diag_help(archive->diag, "%s", how_to_save);
    } else {
        fail(archive->diag, archive->source, TAG_IO, "cannot read the archive: %s",
             zip_error_strerror(&error));
    }
    zip_error_fini(&error);
    return false;
}

// The folder is named after the file as it was first saved.
static bool find_folder(Archive *archive) {
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++) {
        const char *name = zip_get_name(archive->zip, (zip_uint64_t)i, 0);
        const char *slash = name ? strchr(name, '/') : NULL;
        if (slash && strcmp(slash + 1, GRAPH_MEMBER) == 0) {
            archive->folder = arena_string(archive->arena, name, (size_t)(slash - name));
            return true;
        }
    }
    fail(archive->diag, archive->source, TAG_SYNTAX,
         "this is not a PyTorch export: it has no " GRAPH_MEMBER);
    return diag_help(archive->diag, "%s", how_to_save);
}

bool archive_open(Archive *archive, Source wanted_at) {
    const char *path = archive->source.file->path;
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(archive->diag, wanted_at, TAG_IO, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(archive->diag, wanted_at, TAG_IO, "cannot read %s: not a regular file", path);
    int code;
    archive->zip = zip_open(path, ZIP_RDONLY, &code);
    return archive->zip ? find_folder(archive) : fail_to_open(archive, code);
}

void archive_close(Archive *archive) {
    if (archive->zip)
        zip_discard(archive->zip);
}

static const char *full_name(const Archive *archive, const char *member) {
    return arena_format(archive->arena, "%s/%s", archive->folder, member);
}

uint64_t archive_member_size(const Archive *archive, const char *member) {
    zip_stat_t status;
    return zip_stat(archive->zip, full_name(archive, member), 0, &status) == 0 ? status.size : 0;
}

typedef struct Stream {
    zip_file_t *file;
    uint64_t left; // of the size that the archive states, which is all that is believed
    bool overran;
} Stream;

static size_t read_more(void *buffer, size_t room, void *context) {
    Stream *stream = context;
    zip_int64_t count = zip_fread(stream->file, buffer, room);
    stream->overran = count > 0 && (uint64_t)count > stream->left;
    if (count < 0 || stream->overran)
        return (size_t)-1;
    stream->left -= (uint64_t)count;
    return (size_t)count;
}

// jansson takes a failed read for the end of the text, so a bad checksum is looked for here.
static json_t *parse_stream(const Archive *archive, const char *member, Stream *stream) {
    json_error_t syntax;
    errno = 0;
    json_t *json = json_load_callback(read_more, stream, 0, &syntax);
    if (!json && errno == ENOMEM) {
        fail(archive->diag, archive->source, TAG_LIMIT, "out of memory while reading %s", member);
        return NULL;
    }
    zip_error_t *error = zip_file_get_error(stream->file);
    const char *problem = stream->overran             ? "it is longer than the archive says"
                          : zip_error_code_zip(error) ? zip_error_strerror(error)
                          : json                      ? NULL
                                                      : syntax.text;
    if (!problem)
        return json;
    if (!json && json_error_code(&syntax) == json_error_stack_overflow)
        fail(archive->diag, archive->source, TAG_LIMIT, "%s is nested too deeply", member);
    else
        fail(archive->diag, archive->source, TAG_SYNTAX, "%s is damaged: %s", member, problem);
    json_decref(json);
    return NULL;
}

json_t *archive_read_json(const Archive *archive, const char *member) {
    Stream stream = {.left = archive_member_size(archive, member)};
    if (stream.left > LARGEST_PLAN_FILE) {
        fail(archive->diag, archive->source, TAG_LIMIT,
             "%s is over the limit of %d MiB once decompressed", member, LARGEST_PLAN_FILE >> 20);
        return NULL;
    }
    stream.file = zip_fopen(archive->zip, full_name(archive, member), 0);
    if (!stream.file) {
        fail(archive->diag, archive->source, TAG_IO, "cannot read %s: %s", member,
             zip_strerror(archive->zip));
        return NULL;
    }
    json_t *json = parse_stream(archive, member, &stream);
    zip_fclose(stream.file);
    return json;
}
