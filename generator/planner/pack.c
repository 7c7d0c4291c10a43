// The tables are copied twice: into the arena, to learn their size, and then into the block. Rows
// with pointers are written out member by member, so that the compiler warns of any that is new.
#include "planner/pack.h"

#include "base/map.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef struct Packer {
    Arena *arena;
    char *block; // NULL while measuring
    size_t used;
    Map copies; // by the original's address and size
    const sg_plan *from;
} Packer;

// Mends the pointers of a row that was copied.
typedef void Repoint(Packer *packer, void *row);

static void *pack_rows(Packer *packer, const void *rows, size_t count, size_t size,
                       Repoint *repoint) {
    if (!rows || !count)
        return NULL;
    size_t bytes = count * size, alignment = size == 1 ? 1 : alignof(int64_t);
    uintptr_t key[] = {(uintptr_t)rows, bytes};
    void **known = map_slot(packer->arena, &packer->copies, key, sizeof key);
    if (*known)
        return *known;
    size_t start = (packer->used + alignment - 1) / alignment * alignment;
    packer->used = start + bytes;
    char *copy = *known = packer->block ? memcpy(packer->block + start, rows, bytes)
                                        : arena_copy(packer->arena, rows, bytes);
    for (size_t i = 0; repoint && i < count; i++)
        repoint(packer, copy + i * size);
    return copy;
}

#define PACK(rows, count, repoint) pack_rows(packer, rows, (size_t)(count), sizeof *(rows), repoint)

static const char *pack_string(Packer *packer, const char *string) {
    return string ? PACK(string, strlen(string) + 1, NULL) : NULL;
}

static void repoint_string(Packer *packer, void *row) {
    *(const char **)row = pack_string(packer, *(const char **)row);
}

static void repoint_size(Packer *packer, void *row) {
    sg_size *size = row;
    *size = (sg_size){pack_string(packer, size->name), size->max, size->multiple_of, size->min};
}

static void repoint_formula(Packer *packer, void *row) {
    sg_formula *formula = row;
    *formula = (sg_formula){pack_string(packer, formula->text),
                            PACK(formula->terms, formula->term_count, NULL), formula->term_count,
                            formula->divisor, formula->grain};
}

static void repoint_shape(Packer *packer, void *row) {
    sg_shape *shape = row;
    for (int dim = 0; dim < shape->dim_count; dim++)
        shape->varies[dim] = PACK(shape->varies[dim], 1, repoint_formula);
}

static void repoint_placement(Packer *packer, void *row) {
    sg_placement *at = row;
    int holders = 0, ends = 0;
    while (at->holders && at->holders[holders] >= 0)
        holders++;
    while (at->ends && at->ends[ends] >= 0)
        ends++;
    *at = (sg_placement){at->pieces,
                         at->block,
                         at->copies,
                         PACK(at->parts, at->pieces, NULL),
                         at->dim,
                         at->reduction,
                         PACK(at->holders, holders + 1, NULL),
                         PACK(at->ends, ends + 1, NULL),
                         at->zigzag};
}

static const sg_placement *pack_layout(Packer *packer, const sg_placement *layout) {
    int count = packer->from->mesh.axis_count;
    return PACK(layout, count ? count : 1, repoint_placement);
}

static void repoint_checkpoint(Packer *packer, void *row) {
    sg_checkpoint_names *names = row;
    *names = (sg_checkpoint_names){PACK(names->names, names->count, repoint_string), names->count};
}

static void repoint_tensor(Packer *packer, void *row) {
    sg_tensor *tensor = row;
    *tensor = (sg_tensor){pack_string(packer, tensor->name),
                          tensor->role,
                          tensor->dtype,
                          PACK(tensor->shape, 1, repoint_shape),
                          pack_layout(packer, tensor->layout),
                          PACK(tensor->checkpoint, 1, repoint_checkpoint)};
}

static void repoint_copy(Packer *packer, void *row) {
    sg_copy *copy = row;
    *copy = (sg_copy){copy->tensor, pack_layout(packer, copy->layout)};
}

static void repoint_arg(Packer *packer, void *row) {
    sg_arg *arg = row;
    *arg = (sg_arg){pack_string(packer, arg->name),
                    arg->kind,
                    arg->count,
                    arg->integer,
                    arg->real,
                    pack_string(packer, arg->string),
                    PACK(arg->integers, arg->count, NULL)};
}

static void repoint_op(Packer *packer, void *row) {
    sg_op *op = row;
    *op = (sg_op){pack_string(packer, op->name),
                  PACK(op->args, op->arg_count, repoint_arg),
                  op->arg_count,
                  op->input_count,
                  op->output_count,
                  op->stage,
                  op->stage_count,
                  op->adjustments,
                  op->kind,
                  pack_string(packer, op->within)};
}

static void repoint_step(Packer *packer, void *row) {
    sg_step *step = row;
    *step = (sg_step){pack_string(packer, step->name),
                      PACK(step->op, 1, repoint_op),
                      PACK(step->move, 1, NULL),
                      pack_string(packer, step->seed_name),
                      step->lag,
                      step->joins,
                      step->cadence};
}

static void repoint_alias(Packer *packer, void *row) {
    sg_alias *alias = row;
    *alias = (sg_alias){pack_string(packer, alias->name), alias->tensor};
}

static void repoint_plan(Packer *packer, void *row) {
    PackedPlan *packed = row;
    const sg_plan *plan = packer->from;
    sg_mesh mesh = plan->mesh;
    for (int axis = 0; axis < mesh.axis_count; axis++)
        mesh.names[axis] = pack_string(packer, mesh.names[axis]);
    mesh.ranks = PACK(mesh.ranks, sg_mesh_size(&mesh), NULL);
    size_t operand_count = 0;
    for (int i = 0; i < plan->step_count; i++)
        operand_count += (size_t)sg_step_operand_count(&plan->steps[i]);
    packed->plan = (sg_plan){plan->format,
                             pack_string(packer, plan->name),
                             mesh,
                             PACK(plan->tensors, plan->tensor_count, repoint_tensor),
                             PACK(plan->copies, plan->copy_count, repoint_copy),
                             PACK(plan->steps, plan->step_count, repoint_step),
                             PACK(plan->operands, operand_count, NULL),
                             PACK(plan->outputs, plan->output_count, NULL),
                             PACK(plan->updates, plan->update_count, NULL),
                             PACK(plan->overlays, plan->overlay_count, NULL),
                             PACK(plan->stacked, plan->stacked_count, NULL),
                             PACK(plan->programs, plan->program_count, NULL),
                             PACK(plan->turns, plan->turn_count, NULL),
                             PACK(plan->aliases, plan->alias_count, repoint_alias),
                             PACK(plan->dims, plan->dim_count, repoint_arg),
                             PACK(plan->sizes, plan->size_count, repoint_size),
                             plan->tensor_count,
                             plan->copy_count,
                             plan->step_count,
                             plan->output_count,
                             plan->update_count,
                             plan->overlay_count,
                             plan->stacked_count,
                             plan->program_count,
                             plan->turn_count,
                             plan->alias_count,
                             plan->dim_count,
                             plan->size_count,
                             plan->intermediate_count,
                             plan->microbatches,
                             plan->pipeline_axis};
    packed->warnings = pack_string(packer, packed->warnings);
}

PackedPlan *pack_plan(Arena *arena, const sg_plan *plan, const char *warnings) {
    const PackedPlan root = {.warnings = warnings};
    Packer measurer = {arena, .from = plan};
    pack_rows(&measurer, &root, 1, sizeof root, repoint_plan);
    Arena *holder = arena_scratch(arena);
    Packer packer = {arena, malloc(measurer.used), .from = plan};
    if (!packer.block)
        out_of_memory(arena);
    arena_hold(holder, free, packer.block);
    PackedPlan *packed = pack_rows(&packer, &root, 1, sizeof root, repoint_plan);
    arena_hold(holder, NULL, NULL);
    arena_free(holder);
    return packed;
}
