#include "lock/pipeline.h"

#include "front/mesh.h"
#include "lock/scalars.h"
#include "lock/unfold.h"

#include <string.h>

enum { MOST_NAME_BYTES = 64 << 20 }; // of all that the stages hold, unfolded

// Locks of different releases are compared, so what goes into a digest is part of the format.
static void digest(uint64_t *so_far, const int *numbers, size_t count) {
    *so_far = *so_far * 31 + hash_bytes(numbers, count * sizeof *numbers);
}

static void write_digests(Text *out, const Plan *plan, const sg_plan *tables) {
    uint64_t timetable = (uint64_t)tables->pipeline_axis, passes = 0;
    for (int i = 0; i < tables->program_count; i++) {
        const sg_program *row = &tables->programs[i];
        digest(&timetable, (int[]){(int)row->phase, row->stage, row->owner, row->peer}, 4);
        digest(&passes, &row->step_count, 1);
    }
    EACH (turn, plan->turns) {
        const sg_turn *row = &turn->row;
        digest(&timetable, (int[]){row->program, row->microbatch, row->sent_by, row->received_by},
               4);
    }
    text_format(out, "  timetable: \"%08x\"\n  passes: \"%08x\"\n", (unsigned)timetable,
                (unsigned)passes);
}

void pipeline_write(Text *out, const Plan *plan, const Tables *tables) {
    const Timetable *timetable = &plan->timetable;
    if (!timetable->stage_count)
        return;
    text_add(out, "pipeline:\n  axis: ");
    yaml_scalar(out, plan->target->mesh.names[tables->plan.pipeline_axis]);
    text_add(out, timetable->defers ? "\n  defers: true\n  stages:\n" : "\n  stages:\n");
    const Strings *contents = stage_contents(out->arena, plan);
    for (int stage = 0; stage < timetable->stage_count; stage++) {
        text_format(out, "    - {rank: %d, holds: [", timetable->stages[stage].rank);
        Strings names = folded_names(out->arena, contents[stage]);
        EACH (name, names) {
            text_add(out, name == names.at ? "" : ", ");
            yaml_scalar(out, *name);
        }
        text_add(out, "]}\n");
    }
    write_digests(out, plan, &tables->plan);
}

static void read_holding(LockReader *reader, const Node *node, int rank, int64_t *room) {
    FoldedName name;
    if (!reader_expect(reader, node, NODE_SCALAR, "a name"))
        return;
    if (!folded_name_read(reader->arena, node->text, &name) ||
        (*room -= saturating_mul(name.count, 32 + (int64_t)strlen(node->text))) < 0) {
        reader_fail(reader, node, "expected a name, with a range of layers such as {0..31}");
        return;
    }
    int32_t numbers[FOLD_DEPTH];
    folded_name_first(reader->arena, &name, numbers);
    for (int64_t i = 0; i < name.count; i++, folded_name_next(&name, numbers)) {
        reader->key.count = 0;
        unfold_text(&reader->key, name.pattern, numbers, FOLD_DEPTH);
        staging_add(&reader->lock->pipeline.staging,
                    arena_string(reader->arena, reader->key.at, reader->key.count), rank);
    }
}

void pipeline_read(LockReader *reader, const Node *node) {
    static const char *const keys[] = {"axis", "defers", "stages", "timetable", "passes", NULL};
    LockPipeline *pipeline = &reader->lock->pipeline;
    const sg_mesh *mesh = &reader->lock->job->target->mesh;
    pipeline->staging = (Staging){reader->arena, .axis = -1};
    if (node->kind != NODE_MAPPING || !reader_expect_keys(reader, node, keys, "`pipeline`"))
        return;
    const Node *name = field(reader, node, "axis", NODE_SCALAR);
    int axis = pipeline->staging.axis = mesh_axis(mesh, name->text);
    if (axis < 0)
        reader_fail(reader, name, "the mesh has no axis `%s`", name->text);
    pipeline->defers = flag_field(reader, node, "defers");
    pipeline->timetable = field(reader, node, "timetable", NODE_SCALAR)->text;
    pipeline->passes = field(reader, node, "passes", NODE_SCALAR)->text;
    const Node *stages = field(reader, node, "stages", NODE_LIST);
    int64_t room = MOST_NAME_BYTES;
    EACH (item, *stages) {
        const Node *rank = field(reader, item->value, "rank", NODE_SCALAR),
                   *holds = field(reader, item->value, "holds", NODE_LIST);
        LockStage stage = {.rank = (int)node_count(reader, rank, 0, mesh->sizes[axis] - 1)};
        EACH (held, *holds) {
            read_holding(reader, held->value, stage.rank, &room);
            PUSH(reader->arena, stage.holds, held->value->text);
        }
        PUSH(reader->arena, pipeline->stages, stage);
    }
}
