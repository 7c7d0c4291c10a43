// The draft of `model.safetensors` is `model.safetensors.ID.partial`, beside it. Were its name
// always the same, a rank could write to an old draft on a disk of its own, or one job could commit
// what another has half written.
#include "draft.h"

#include "numbers.h"
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".partial"
enum { ID_DIGITS = 16 };

static bool fail_to(const char *action, const char *path, sg_error *error) {
    return FILE_ERROR(error, "cannot %s %s: %s", action, path, strerror(errno));
}

uint64_t sg_draft_id(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return hash_word(hash_word((uint64_t)getpid() << 32, (uint64_t)now.tv_sec),
                     (uint64_t)now.tv_nsec);
}

bool sg_draft_name(DraftFile *draft, const char *target, uint64_t id, sg_error *error) {
    struct stat status;
    bool is_folder = stat(target, &status) == 0 && S_ISDIR(status.st_mode);
    const char *extension = strrchr(target, '.');
    if (!is_folder && (!*target || (extension && strcmp(extension, ".json") == 0)))
        return FILE_ERROR(error, "`%s` is no name for a safetensors file", target);
    const char *name = is_folder ? "/" FOLDER_FILE : "";
    return (snprintf(draft->target, PATH_MAX, "%s%s", target, name) < PATH_MAX &&
            snprintf(draft->path, PATH_MAX, "%s%s.%0*" PRIx64 SUFFIX, target, name, ID_DIGITS, id) <
                PATH_MAX) ||
           FILE_ERROR(error, "the path is too long: %s", target);
}

static bool is_draft_of(const char *target, const char *name) {
    size_t length = strlen(target);
    return strncmp(name, target, length) == 0 && name[length] == '.' &&
           strspn(name + length + 1, "0123456789abcdef") == ID_DIGITS &&
           strcmp(name + length + 1 + ID_DIGITS, SUFFIX) == 0;
}

bool sg_draft_create(DraftFile *draft, sg_error *error) {
    struct stat old;
    bool replaces = stat(draft->target, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode))
        return FILE_ERROR(error, "cannot replace %s: not a regular file", draft->target);
    char folder[PATH_MAX];
    const char *slash = strrchr(draft->target, '/'), *name = slash ? slash + 1 : draft->target;
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - draft->target), draft->target);
    if (!(draft->folder = opendir(folder)))
        return fail_to("write", draft->target, error);
    for (const struct dirent *entry; (entry = readdir(draft->folder));)
        if (is_draft_of(name, entry->d_name))
            unlinkat(dirfd(draft->folder), entry->d_name, 0);

    // A checkpoint that was private stays so.
    mode_t mode = replaces ? (old.st_mode & 0666) | S_IWUSR : 0666;
    draft->descriptor = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return draft->descriptor >= 0 || fail_to("write", draft->target, error);
}

bool sg_draft_write(DraftFile *draft, const char *bytes, size_t size, int64_t offset,
                    sg_error *error) {
    if (draft->descriptor < 0 && (draft->descriptor = open(draft->path, O_WRONLY | O_CLOEXEC)) < 0)
        return FILE_ERROR(error, "cannot write %s: %s%s", draft->target, strerror(errno),
                          errno == ENOENT ? "; all ranks must save to one path that they share"
                                          : "");
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pwrite(draft->descriptor, bytes + done, size - done, offset + (int64_t)done);
        if (count < 0 && errno != EINTR)
            return fail_to("write", draft->target, error);
        done += count < 0 ? 0 : (size_t)count;
    }
    // On Linux this sets the disk to work while the next block is collected.
    posix_fadvise(draft->descriptor, offset, (off_t)size, POSIX_FADV_DONTNEED);
    return true;
}

// A network file system may report a full disk as late as either call.
bool sg_draft_close(DraftFile *draft, sg_error *error) {
    int descriptor = draft->descriptor;
    if (descriptor >= 0 && fsync(descriptor) != 0)
        return fail_to("write", draft->target, error);
    draft->descriptor = -1;
    return descriptor < 0 || close(descriptor) == 0 || fail_to("write", draft->target, error);
}

// Some file systems cannot flush a folder, and say EINVAL.
bool sg_draft_commit(DraftFile *draft, sg_error *error) {
    if (rename(draft->path, draft->target) != 0)
        return fail_to("replace", draft->target, error);
    return fsync(dirfd(draft->folder)) == 0 || errno == EINVAL ||
           fail_to("flush the folder of", draft->target, error);
}

void sg_draft_free(DraftFile *draft) {
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->folder) {
        unlink(draft->path);
        closedir(draft->folder);
    }
}
