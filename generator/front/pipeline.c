#include "front/pipeline.h"

#include "base/numbers.h"
#include "front/mesh.h"
#include "syntax/keys.h"
#include "transform/blocks.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

// Each is a few rows of the generated tables.
enum { MOST_PASSES = 1 << 20 };

static bool read_schedule(Diag *diag, const Node *node, ScheduleKind *kind) {
    static const char *const names[] = {
        [SCHEDULE_AUTO] = "auto", [SCHEDULE_GPIPE] = "gpipe", [SCHEDULE_1F1B] = "1f1b"};
    for (*kind = SCHEDULE_AUTO; *kind < COUNT_OF(names); ++*kind)
        if (!node || !strcasecmp(node->text, names[*kind]))
            return true;
    fail(diag, node->source, TAG_NAME, "`schedule` is `auto`, `1f1b` or `gpipe`");
    return diag_help(diag, "for the interleaved schedule, write `schedule: 1f1b, chunks: 2`");
}

// Marks the first op of each instance or statement that `list` names.
static bool find_starts(const Graph *graph, Diag *diag, const Node *list, bool *starts) {
    Map wanted = {0};
    size_t *firsts = NEW_ARRAY(graph->arena, size_t, list->count);
    bool *is_seen = NEW_ARRAY(graph->arena, bool, graph->scopes.list.count);
    for (size_t i = 0; i < list->count; i++)
        *map_name_slot(graph->arena, &wanted, list->at[i].value->text) = &firsts[i];
    EACH (op, graph->ops)
        for (const Scope *scope = (*op)->results.at[0]->scope; scope && !is_seen[scope->index];
             scope = scope->parent) {
            size_t *first = map_find(&wanted, scope->path, scope->length);
            is_seen[scope->index] = true;
            if (first)
                *first = (*op)->index + 1;
        }
    for (size_t i = 0; i < list->count; i++) {
        const Node *name = list->at[i].value;
        size_t first = *(size_t *)map_find_name(&wanted, name->text);
        if (!first) {
            fail(diag, name->source, TAG_NAME, "`%s` is no module instance or statement",
                 name->text);
            return diag_help(
                diag,
                "`stages` is `auto`, `even`, or where later stages begin: [layers.8, layers.16]");
        }
        if (first == 1 || (i && first <= firsts[i - 1]) || !firsts[i])
            return fail(diag, name->source, TAG_SHAPE,
                        "the stage before `%s` would be empty: list where each later stage begins, "
                        "in order",
                        name->text);
        starts[first - 1] = true;
    }
    return true;
}

static void begin_stage(Job *job, int block) {
    Pipelining *pipeline = &job->constraints.pipeline;
    if (pipeline->stages.count)
        pipeline->stages.at[pipeline->stages.count - 1].count -=
            (int)job->graph->blocks.count - block;
    PipelineStage stage = {(int)pipeline->stages.count % job->stage_ranks, block,
                           (int)job->graph->blocks.count - block};
    PUSH(job->arena, pipeline->stages, stage);
}

// Layers that are left over go to the middle stages first, which have no embedding or head.
static bool split_evenly(Job *job, Diag *diag, Source source, int stages) {
    const Graph *graph = job->graph;
    int layers = 0;
    for (int block = 0; block < (int)graph->blocks.count; block++)
        layers += block_is_layer(graph, block);
    if (layers < stages) {
        fail(diag, source, TAG_SHAPE, "%d repeated layers are too few for %d even stages", layers,
             stages);
        return diag_help(diag, "`stages: auto` cuts between statements too");
    }
    begin_stage(job, 0);
    for (int block = 0, taken = 0; block < (int)graph->blocks.count; block++) {
        int stage = (int)job->constraints.pipeline.stages.count - 1,
            place = stage ? stage - 1 : stages - 2;
        if (block_is_layer(graph, block) &&
            taken++ == layers / stages + (stage + 1 < stages && place < layers % stages)) {
            begin_stage(job, block);
            taken = 1;
        }
    }
    return true;
}

static bool read_stages(Job *job, Diag *diag, const Node *node) {
    Graph *graph = job->graph;
    Pipelining *pipeline = &job->constraints.pipeline;
    int ranks = job->stage_ranks;
    int64_t count = (int64_t)ranks * max_of(pipeline->chunks, 1);
    bool *starts = NEW_ARRAY(graph->arena, bool, graph->ops.count);
    bool is_even = node && !strcmp(node->text, "even"),
         is_listed = node && !is_even && strcmp(node->text, "auto") != 0;
    if (is_listed && (!(node = node_scalars(graph->arena, diag, node, "`stages`")) ||
                      !find_starts(graph, diag, node, starts)))
        return false;
    if (is_listed &&
        (pipeline->chunks ? (int64_t)node->count + 1 != count : (node->count + 1) % (size_t)ranks))
        return fail(diag, node->source, TAG_SHAPE,
                    "these are %zu stages, and %d ranks need %s%" PRId64, node->count + 1, ranks,
                    pipeline->chunks ? "" : "a multiple of ", count);
    count = is_listed ? (int64_t)node->count + 1 : count;
    if (count * graph->microbatches > MOST_PASSES)
        return fail(diag, pipeline->source, TAG_LIMIT,
                    "%" PRId64 " stages times %d micro-batches is over the limit of %d", count,
                    graph->microbatches, MOST_PASSES);
    cut_into_blocks(graph, starts, is_even || is_listed ? 0 : count);
    if (!pipeline->chunks && (int64_t)graph->blocks.count * graph->microbatches > MOST_PASSES)
        pipeline->chunks = 1;
    EACH (op, graph->ops)
        if (is_listed && (!(*op)->index || starts[(*op)->index]))
            begin_stage(job, (*op)->block);
    return is_even ? split_evenly(job, diag, node->source, (int)count)
                   : graph->blocks.count ||
                         fail(diag, pipeline->source, TAG_SHAPE, "a pipeline needs ops");
}

bool pipeline_apply(Constants dims, const Node *node) {
    Job *job = dims.job;
    const sg_mesh *mesh = &job->target->mesh;
    Pipelining *pipeline = &job->constraints.pipeline;
    bool wanted = true;
    if (!node || (mesh_axis(mesh, node->text) < 0 &&
                  (!strcmp(node->text, "none") || (node_is_bool(node, &wanted) && !wanted))))
        return true;
    if (node->kind == NODE_MAPPING &&
        !node_expect_keys(dims.diag, node, pipeline_keys, "`pipeline`"))
        return false;
    const Node *name = node->kind == NODE_MAPPING ? node_get(node, "axis") : node,
               *chunks = node_get(node, "chunks");
    if (!name || name->kind != NODE_SCALAR)
        return fail(dims.diag, node->source, TAG_SYNTAX, "`pipeline` needs one mesh `axis`");
    int axis;
    int64_t count = 0;
    if (!mesh_expect_axis(job->target, dims.diag, name->text, name->source, &axis) ||
        !read_schedule(dims.diag, node_get(node, "schedule"), &pipeline->kind) ||
        (chunks && strcmp(chunks->text, "auto") != 0 &&
         !constant_whole(dims, parse_node(job->arena, dims.diag, chunks), "`chunks`", 1, &count)))
        return false;
    if (axis < 0 || mesh->sizes[axis] == 1)
        return true;
    pipeline->axis = axis;
    job->stage_ranks = mesh->sizes[axis];
    job->target->hardware.doublings -= log2(job->stage_ranks);
    pipeline->chunks = (int)min_of(count, MOST_PASSES);
    pipeline->source = node->source;
    return read_stages(job, dims.diag, node_get(node, "stages"));
}

bool pipeline_check_pins(const Job *job, Diag *diag) {
    const Graph *graph = job->graph;
    int axis = job->constraints.pipeline.axis;
    if (axis < 0)
        return true;
    bool *is_output = NEW_ARRAY(graph->arena, bool, graph->tensors.count);
    EACH (output, graph->outputs)
        is_output[output->tensor->index] = true;
    EACH (entry, graph->tensors) {
        const Tensor *tensor = *entry;
        const sg_placement *at = tensor->pin ? &tensor->pin->at[axis] : &(sg_placement){0};
        const char *problem =
            at->pieces || at->reduction         ? "it cannot be split or partial"
            : !at->holders || !tensor->producer ? NULL
            : !is_output[tensor->index]         ? "only `stages` says where it is computed"
            : at->holders[1] >= 0 && graph->microbatches > 1 && !is_step_total(tensor)
                ? "each micro-batch's value goes to one rank"
                : NULL;
        if (problem)
            return fail(diag, tensor->pin->sources[axis], TAG_LAYOUT,
                        "the pipeline places `%s` along %s: %s", tensor->name,
                        job->target->mesh.names[axis], problem);
    }
    return true;
}
