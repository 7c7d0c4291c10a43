// starve PLAN...: fails each allocation of sg_plan_make() in turn, alone and with all after it.
// The call must then say so, or do just what it does with memory to spare, and leave nothing
// behind. This program's allocator stands in for glibc's, so the libraries' allocations fail too.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)

#include "shardgen/planner.h"
#include "tables/dump.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size), __libc_free(void *memory);

static long asked, live, first_refused = -1, last_refused = -1;

static const void *first_caller; // of the first allocation refused

#define REFUSES() refuses(__builtin_return_address(0))

static bool refuses(const void *caller) {
    first_caller = asked == first_refused ? caller : first_caller;
    bool refused = asked >= first_refused && asked <= last_refused;
    asked++;
    errno = refused ? ENOMEM : errno;
    return refused;
}

static void *counted(void *memory) {
    live += memory != NULL;
    return memory;
}

void *malloc(size_t size) {
    return REFUSES() ? NULL : counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size) {
    return REFUSES() ? NULL : counted(__libc_calloc(count, size));
}

void *realloc(void *memory, size_t size) {
    return !memory ? malloc(size) : REFUSES() ? NULL : __libc_realloc(memory, size);
}

void free(void *memory) {
    live -= memory != NULL;
    __libc_free(memory);
}

void *mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    if (REFUSES())
        return MAP_FAILED;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return counted((void *)syscall(SYS_mmap, at, size, protection, flags, file, offset));
}

int munmap(void *at, size_t size) {
    live--;
    return (int)syscall(SYS_munmap, at, size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

static int first_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

// libzip 1.7 loses one small block in two of its own paths for a failed allocation.
static bool is_libzips_loss(long leaks) {
    Dl_info caller;
    return leaks == 1 && dladdr(first_caller, &caller) && strstr(caller.dli_fname, "libzip");
}

typedef struct Trial {
    const char *outcome; // the tables and warnings, or the error; NULL if memory ran out
    long allocations, leaks;
} Trial;

static Trial try_plan(Arena *arena, const char *path, long first, long last) {
    sg_error error = {0};
    long before = live + first_free_descriptor();
    asked = 0;
    first_refused = first;
    last_refused = last;
    const sg_plan *plan = sg_plan_make(path, NULL, 0, &error);
    last_refused = -1;
    Trial trial = {NULL, asked, live + first_free_descriptor() - before};
    if (plan)
        trial.outcome = arena_format(arena, "%s%s", sg_plan_warnings(plan), plan_dump(arena, plan));
    else if (error.status != SG_ERROR_MEMORY)
        trial.outcome = arena_format(arena, "%s", error.message);
    before = live;
    sg_plan_free(plan);
    trial.leaks -= before - live;
    return trial;
}

static long count_faults(const char *path) {
    Arena *arena = arena_new(), *scratch = arena_new();
    try_plan(arena, path, -1, -1); // glibc keeps what it loads to convert UTF-16
    Trial usual = try_plan(arena, path, -1, -1);
    long faults = !usual.outcome || usual.leaks, noticed = 0;
    for (long i = 0; usual.outcome && i < 2 * usual.allocations; i++) {
        long first = i / 2;
        Trial trial = try_plan(scratch, path, first, i % 2 ? INT32_MAX : first);
        bool differs = trial.outcome && strcmp(trial.outcome, usual.outcome) != 0;
        trial.leaks -= is_libzips_loss(trial.leaks);
        if (differs || trial.leaks)
            printf("%s, without allocation %ld%s: %ld leaks; %.200s\n", path, first,
                   i % 2 ? " and on" : "", trial.leaks, differs ? trial.outcome : "");
        faults += differs || trial.leaks;
        noticed += !trial.outcome;
        arena_clear(scratch);
    }
    printf("%s: %ld allocations, %ld failures reported, %ld faults; %.*s\n", path,
           usual.allocations, noticed, faults,
           usual.outcome ? (int)strcspn(usual.outcome, "\n") : 0,
           usual.outcome ? usual.outcome : "");
    arena_free(scratch);
    arena_free(arena);
    return faults + (noticed < usual.allocations);
}

int main(int argc, char **argv) {
    long faults = 0;
    setenv("TZ", "UTC0", 1); // or glibc replaces its note of the zone for each member of a zip
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 1; i < argc; i++)
        faults += count_faults(argv[i]);
    return faults != 0;
}
