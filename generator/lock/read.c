#include "base/numbers.h"
#include "front/mesh.h"
#include "lock/pipeline.h"
#include "lock/sections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Where a line starts with `start`; line 0 if none does.
static Source find_line(const SourceFile *file, const char *start) {
    uint32_t line = 1;
    for (const char *at = file->text; strncmp(at, start, strlen(start)) != 0; at++, line++)
        if (!(at = strchr(at, '\n')))
            return (Source){.file = file};
    return (Source){file, line, 1};
}

// What else the lock says may have changed its meaning, so this is checked before all of it.
static bool is_newer(Diag *diag, const Node *root) {
    const Node *format = node_get(root, "format");
    if (!format || strtoll(format->text, NULL, 10) <= LOCK_FORMAT)
        return false;
    fail(diag, format->source, TAG_UNSUPPORTED,
         "the lock has format %s, and this shardgen reads up to format %d", format->text,
         LOCK_FORMAT);
    return !diag_help(diag, "upgrade shardgen");
}

// The usual accidents are named, rather than whatever YAML makes of them.
static bool check_whole(Diag *diag, const SourceFile *file) {
    static const char *const markers[] = {"<<<<<<<", "=======", ">>>>>>>"};
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        Source marker = find_line(file, markers[i]);
        if (marker.line)
            return fail(diag, marker, TAG_SYNTAX, "the lock has a merge conflict");
    }
    Source counts = find_line(file, "counts:");
    return counts.line || fail(diag, counts, TAG_SYNTAX,
                               "the lock is cut short, or is not one: no `counts` line ends it");
}

static bool find_no_name(const Env *scope, const char *name, Value *value) {
    (void)scope, (void)name, (void)value;
    return false;
}

static void read_mesh(LockReader *reader, const Node *root, Job *job) {
    const Node *axes = field(reader, root, "mesh", NODE_MAPPING);
    EACH (axis, *axes) {
        int64_t size = node_count(reader, axis->value, 1, INT64_MAX);
        reader->failed = reader->failed || !mesh_add_axis(job, reader->diag, axis->key, size);
    }
    Constants constants = {job, reader->diag, &(Env){.find = find_no_name}};
    reader->failed = reader->failed || !mesh_read_ranks(constants, node_get(root, "ranks"));
}

static void read_run_sizes(LockReader *reader, const Node *sizes, Job *job) {
    EACH (entry, *sizes) {
        RunSize size = {.name = entry->key->text};
        const Node *is = optional_field(reader, entry->value, "is", NODE_SCALAR);
        size.max = node_count(reader, field(reader, entry->value, "max", NODE_SCALAR), !*is->text,
                              INT64_C(1) << 62);
        const Node *step = field(reader, entry->value, "multiple_of", NODE_SCALAR);
        size.min = size.multiple_of = node_count(reader, step, 1, max_of(size.max, 1));
        const Node *min = optional_field(reader, entry->value, "min", NODE_SCALAR);
        size.min = *min->text ? node_count(reader, min, 0, size.max) : size.min;
        if (*is->text && (job->graph->run_sizes.derived.count == MOST_DERIVED_SIZES ||
                          !(size.is = read_formula(reader, is->text, strlen(is->text)))))
            reader_fail(reader, is, "`%s` is no formula of the sizes before it", is->text);
        const Node *per = node_get(entry->value, "per");
        AxisSet axes = 0;
        reader->failed = reader->failed ||
                         (per && !mesh_read_axes(job->target, reader->diag, per, "`per`", &axes));
        size.per = axes;
        if (!reader->failed)
            *map_name_slot(reader->arena, &reader->run_sizes, size.name) =
                (void *)run_size_add(&job->graph->run_sizes, size).varies;
    }
}

static void read_totals(LockReader *reader, const Node *node, Totals *totals) {
    totals->comm_bytes = count_field(reader, node, "comm_bytes");
    totals->matmul_flops = count_field(reader, node, "matmul_flops");
    totals->param_bytes = count_field(reader, node, "param_bytes");
    totals->peak_bytes = count_field(reader, node, "peak_bytes");
    const Node *seconds = field(reader, node, "seconds", NODE_SCALAR);
    char *end;
    totals->seconds = strtod(seconds->text, &end);
    if (end == seconds->text || *end || !isfinite(totals->seconds) || totals->seconds < 0)
        reader_fail(reader, seconds, "expected a number of seconds");
    const char *kinds[MEMORY_KIND_COUNT + 1] = {0};
    const Node *memory = optional_field(reader, node, "memory", NODE_MAPPING);
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        if (node_get(memory, kinds[kind] = memory_kind_name(kind)))
            totals->memory[kind] = count_field(reader, memory, kinds[kind]);
    reader_expect_keys(reader, memory, kinds, "`memory`");
}

static void read_training(LockReader *reader, const Node *root) {
    const Node *count = optional_field(reader, root, "microbatches", NODE_SCALAR);
    if (count->kind == NODE_SCALAR)
        reader->lock->job->graph->microbatches = (int)node_count(reader, count, 1, INT32_MAX);
    const Node *optimizer = optional_field(reader, root, "optimizer", NODE_LIST);
    EACH (item, *optimizer)
        if (reader_expect(reader, item->value, NODE_SCALAR, "an argument"))
            PUSH(reader->arena, reader->lock->optimizer, item->value->text);
}

static bool read_root(LockReader *reader, const Node *root) {
    static const char *const keys[] = {"format", "name",         "mesh",      "ranks",  "run_sizes",
                                       "totals", "tensors",      "aliases",   "moves",  "order",
                                       "counts", "microbatches", "optimizer", "reruns", "pipeline",
                                       "dims",   "target",       NULL};
    Lock *lock = reader->lock;
    Job *job = lock->job;
    reader_expect_keys(reader, root, keys, "a lock");
    lock->format =
        (int)node_count(reader, field(reader, root, "format", NODE_SCALAR), 1, LOCK_FORMAT);
    job->name = field(reader, root, "name", NODE_SCALAR)->text;
    const Node *target = optional_field(reader, root, "target", NODE_SCALAR);
    lock->target = target->kind == NODE_SCALAR ? target->text : NULL;
    read_mesh(reader, root, job);
    read_run_sizes(reader, optional_field(reader, root, "run_sizes", NODE_MAPPING), job);
    lock->dims = optional_field(reader, root, "dims", NODE_MAPPING);
    EACH (dim, *lock->dims)
        reader_expect(reader, dim->value, NODE_SCALAR, "a dim");
    read_training(reader, root);
    pipeline_read(reader, optional_field(reader, root, "pipeline", NODE_MAPPING));
    read_totals(reader, field(reader, root, "totals", NODE_MAPPING), &lock->totals);
    if (lock->format > 1) {
        const Node *order = field(reader, root, "order", NODE_MAPPING);
        lock->name_order = field(reader, order, "names", NODE_SCALAR)->text;
        lock->output_order = field(reader, order, "outputs", NODE_SCALAR)->text;
    }
    sections_read(reader, root);
    return !reader->failed;
}

Lock *lock_read(Arena *arena, Diag *diag, SourceFile *file) {
    Diag yaml_errors = {.arena = arena};
    const Node *root = yaml_read(arena, &yaml_errors, file);
    if (is_newer(diag, root))
        return NULL;
    LockReader reader = {arena, diag, .lock = NEW(arena, Lock), .key = {.arena = arena}};
    reader.lock->job = job_new(arena);
    reader.lock->job->is_locked = true;
    if (check_whole(diag, file)) {
        EACH (error, yaml_errors.list)
            PUSH(diag->arena, diag->list, *error);
        if (root && read_root(&reader, root))
            return reader.lock;
    }
    diag_help(diag, "this lock is damaged; `shardgen generate` writes it afresh from the plan");
    return NULL;
}
