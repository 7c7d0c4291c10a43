#include "lock/write.h"

#include "base/numbers.h"
#include "base/units.h"
#include "emit/c_text.h"
#include "ir/framework.h"
#include "layout/shards.h"
#include "lock/arguments.h"
#include "lock/lock.h"
#include "lock/order.h"
#include "lock/pipeline.h"
#include "lock/scalars.h"
#include "report/plan_folds.h"
#include "report/spelling.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Writer {
    Text *out;
    Arena *arena;
    const Plan *plan;
    const Symbols *symbols;
    Speller speller;
    Staging staging;
    Arguments arguments;
    const Step **makers; // by Tensor.index: the op that first computes it
} Writer;

static void write_mesh(Text *out, const sg_mesh *mesh) {
    text_add(out, "mesh: {");
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        text_add(out, axis ? ", " : "");
        yaml_scalar(out, mesh->names[axis]);
        text_format(out, ": %d", mesh->sizes[axis]);
    }
    text_add(out, "}\n");
    if (!mesh->ranks)
        return;
    enum { RANKS_PER_LINE = 16 };
    for (int position = 0, size = sg_mesh_size(mesh); position < size; position++) {
        text_add(out, !position ? "ranks: [" : position % RANKS_PER_LINE ? ", " : ",\n        ");
        text_int(out, mesh->ranks[position]);
    }
    text_add(out, "]\n");
}

static void write_axes(Text *out, const char *start, const sg_mesh *mesh, AxisSet axes) {
    text_add(out, start);
    text_char(out, '[');
    for (int axis = 0; axis < mesh->axis_count; axis++) {
        if (has_bit(axes, axis)) {
            text_add(out, axes & (axis_bit(axis) - 1) ? ", " : "");
            yaml_scalar(out, mesh->names[axis]);
        }
    }
    text_char(out, ']');
}

static void write_run_sizes(Text *out, const Graph *graph, const sg_mesh *mesh) {
    text_add(out, graph->run_sizes.count ? "run_sizes:\n" : "");
    EACH (size, graph->run_sizes) {
        yaml_line_key(out, (*size)->name);
        text_format(out, "{max: %" PRId64 ", multiple_of: %" PRId64, (*size)->max,
                    (*size)->multiple_of);
        if ((*size)->min != (*size)->multiple_of)
            text_format(out, ", min: %" PRId64, (*size)->min);
        if ((*size)->per)
            write_axes(out, ", per: ", mesh, (AxisSet)(*size)->per);
        if ((*size)->is) {
            text_add(out, ", is: ");
            yaml_quoted(out, (*size)->is->table.text);
        }
        text_add(out, "}\n");
    }
}

static void write_dims(Text *out, const Graph *graph) {
    text_add(out, graph->dims.count ? "dims:\n" : "");
    EACH (dim, graph->dims) {
        yaml_line_key(out, dim->name);
        c_number(out, dim);
        text_char(out, '\n');
    }
}

static void write_training(const Writer *writer) {
    Text *out = writer->out;
    if (writer->plan->graph->microbatches > 1)
        text_format(out, "microbatches: %d\n", writer->plan->graph->microbatches);
    const Strings *optimizer = &writer->arguments.optimizer;
    EACH (item, *optimizer) {
        text_add(out, item == optimizer->at ? "optimizer: [" : ", ");
        yaml_scalar(out, *item);
    }
    text_add(out, optimizer->count ? "]\n" : "");
}

static void write_totals(Text *out, const Totals *totals) {
    Arena *arena = out->arena;
    text_format(out, "totals:\n  comm_bytes: %" PRId64 "  # %s\n", totals->comm_bytes,
                bytes_text(arena, totals->comm_bytes));
    text_format(out, "  matmul_flops: %" PRId64 "  # %s\n", totals->matmul_flops,
                flops_text(arena, totals->matmul_flops));
    text_format(out, "  param_bytes: %" PRId64 "  # %s\n", totals->param_bytes,
                bytes_text(arena, totals->param_bytes));
    text_format(out, "  peak_bytes: %" PRId64 "  # %s\n", totals->peak_bytes,
                bytes_text(arena, totals->peak_bytes));
    text_format(out, "  seconds: %.9f\n", fmin(totals->seconds, 1e30));
    text_add(out, totals->peak_bytes ? "  memory:\n" : "");
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        if (totals->memory[kind])
            text_format(out, "    %s: %" PRId64 "  # %s\n", memory_kind_name(kind),
                        totals->memory[kind], bytes_text(arena, totals->memory[kind]));
}

// A whole multiple of one size goes by that size's name, since the shape shows the factor.
static const char *varying_text(const Formula *formula) {
    const sg_term *term = formula->table.terms;
    bool is_multiple =
        formula->table.term_count == 1 && formula->table.divisor == 1 && term->degree == 1;
    return is_multiple ? formula->sizes->at[term->sizes[0]]->name : formula->table.text;
}

// `B in 0, T - 1 in 1`: what each dimension follows.
static void write_varying(Text *out, const Shape *shape) {
    Text text = {.arena = out->arena};
    for (int dim = 0; dim < shape->dim_count; dim++)
        if (shape->varies[dim])
            text_format(&text, "%s%s in %d", text.count ? ", " : "",
                        varying_text(shape->varies[dim]), dim);
    if (text.count) {
        text_add(out, ", varies: ");
        yaml_quoted(out, text.at);
    }
}

static void end_line(Text *out, const char *symbol) {
    text_add(out, symbol ? ", symbol: " : "");
    text_add(out, symbol ? symbol : "");
    text_add(out, "}\n");
}

// Which of its op's results it is.
static int result_number(const Writer *writer, const Tensor *tensor) {
    const Step *maker = writer->makers[tensor->index];
    int number = 0;
    while (maker && maker->outputs[number]->tensor != tensor)
        number++;
    return number;
}

// A state is made of its next value, and an op's later results of its first.
static Strings made_of(Writer *writer, const Tensor *tensor) {
    if (tensor->update)
        return (Strings){&tensor->update->name, 1, 1};
    if (result_number(writer, tensor))
        return (Strings){&tensor->producer->results.at[0]->name, 1, 1};
    return tensor->producer ? arguments_of(&writer->arguments, tensor->producer) : (Strings){0};
}

static void write_list(Text *out, const char *start, const Fold *fold, Strings items) {
    EACH (item, items) {
        text_add(out, item == items.at ? start : ", ");
        yaml_scalar(out, fold_text(out->arena, fold, *item));
    }
    text_add(out, items.count ? "]" : "");
}

static void fold_list(Folder *folder, Strings items) {
    FOLDER_VALUE(folder, items.count);
    EACH (item, items)
        folder_text(folder, *item);
}

static void write_tensor(Writer *writer, const Fold *fold) {
    Text *out = writer->out;
    const TensorValue *home = fold->item;
    const Tensor *tensor = home->tensor;
    const Spelling *spelling = spell(&writer->speller, home->layout);
    yaml_line_key(out, fold_name(writer->arena, fold));
    text_add(out, tensor->producer ? "{op: " : "{role: ");
    yaml_scalar(out, tensor->producer ? tensor->producer->call->op_name : role_name(tensor->role));
    text_format(out, ", dtype: %s, shape: %s, layout: \"%s\", local: %s",
                sg_dtype_name(tensor->dtype), spelling->shape,
                staged_text(&writer->staging, tensor->name, home->layout), spelling->local);
    write_varying(out, tensor->shape);
    text_add(out, home->is_output ? ", output: true" : "");
    text_add(out, tensor->role == SG_STATE && tensor->of_optimizer ? ", optimizer: true" : "");
    write_list(out, ", checkpoint: [", fold, tensor->checkpoint_names);
    write_list(out, tensor->update ? ", next: [" : ", of: [", fold, made_of(writer, tensor));
    if (result_number(writer, tensor))
        text_format(out, ", result: %d", result_number(writer, tensor));
    else if (tensor->producer)
        place_write(out, fold, writer->plan, writer->makers[tensor->index]);
    end_line(out, writer->symbols->tensors[tensor->index]);
}

static size_t write_tensors(Writer *writer) {
    const Tensors *tensors = &writer->plan->tensors;
    Folder folder = staging_folder(&writer->staging);
    EACH (entry, *tensors) {
        const Tensor *tensor = *entry;
        folder_start_tensor(&folder, &writer->staging, writer->plan->homes[tensor->index]);
        FOLDER_VALUE(&folder, writer->symbols->tensors[tensor->index]);
        folder_text(&folder, tensor->producer ? tensor->producer->call->op_name : "");
        fold_list(&folder, tensor->checkpoint_names);
        fold_list(&folder, made_of(writer, tensor));
        int traits[] = {tensor->of_optimizer, result_number(writer, tensor)};
        FOLDER_VALUE(&folder, traits);
        if (tensor->producer && !traits[1])
            place_fold(&folder, writer->plan, writer->makers[tensor->index]);
        folder_end(&folder);
    }
    text_add(writer->out, "tensors:\n");
    Folds folds = folder_finish(&folder);
    EACH (fold, folds)
        write_tensor(writer, fold);
    return tensors->count;
}

static size_t write_aliases(Writer *writer) {
    Folder folder = staging_folder(&writer->staging);
    size_t count = 0;
    EACH (family, writer->symbols->tables->named.list) {
        EACH (member, (*family)->members) {
            if (!(*member)->same_as)
                continue;
            folder_start(&folder, (*member)->name, *member);
            FOLDER_VALUE(&folder, *family);
            folder_text(&folder, (*member)->same_as->name);
            folder_end(&folder);
            count++;
        }
    }
    text_add(writer->out, count ? "aliases:\n" : "");
    Folds folds = folder_finish(&folder);
    EACH (fold, folds) {
        const Member *alias = fold->item;
        yaml_line_key(writer->out, fold_name(writer->arena, fold));
        text_add(writer->out, "{of: ");
        yaml_scalar(writer->out, fold_text(writer->arena, fold, alias->same_as->name));
        end_line(writer->out, alias->family->identifier);
    }
    return count;
}

static void write_move(Writer *writer, const Fold *fold) {
    Text *out = writer->out;
    const Step *step = fold->item;
    const Move *move = step->move;
    yaml_line_key(out, fold_name(writer->arena, fold));
    write_axes(out, "{over: ", move->from->mesh, move->axes);
    text_format(out, ", group: %d, from: \"%s\", to: \"%s\", bytes: %" PRId64,
                move_group_size(move), staged_text(&writer->staging, step->id, move->from),
                staged_text(&writer->staging, step->id, move->to), move->bytes);
    place_write(out, fold, writer->plan, step);
    text_add(out, ", reason: ");
    yaml_quoted(out, fold_text(writer->arena, fold, step->reason));
    end_line(out, NULL);
}

static void write_rerun(Writer *writer, const Fold *fold) {
    const Step *step = fold->item;
    yaml_line_key(writer->out, fold_name(writer->arena, fold));
    text_add(writer->out, "{op: ");
    yaml_scalar(writer->out, step->op->call->op_name);
    place_write(writer->out, fold, writer->plan, step);
    end_line(writer->out, NULL);
}

static int compare_by_tensor(const void *left, const void *right) {
    const Step *a = *(const Step *const *)left, *b = *(const Step *const *)right;
    size_t a_tensor = a->outputs[0]->tensor->index, b_tensor = b->outputs[0]->tensor->index;
    return (a_tensor == b_tensor ? a->index < b->index : a_tensor < b_tensor) ? -1 : 1;
}

// The moves, or else the ops that run again. They are in the order of their tensors, which a change
// to the schedule leaves alone.
static size_t write_steps(Writer *writer, bool of_moves) {
    VEC(const Step *) steps = {0};
    EACH (step, writer->plan->steps)
        if (of_moves ? (*step)->move != NULL : (*step)->op && (*step)->is_rerun)
            PUSH(writer->arena, steps, *step);
    if (!steps.count)
        return 0;
    qsort(steps.at, steps.count, sizeof *steps.at, compare_by_tensor);
    Folder folder = staging_folder(&writer->staging);
    EACH (step, steps) {
        folder_start_step(&folder, &writer->staging, *step);
        place_fold(&folder, writer->plan, *step);
        folder_end(&folder);
    }
    text_add(writer->out, of_moves ? "moves:\n" : "reruns:\n");
    Folds folds = folder_finish(&folder);
    EACH (fold, folds)
        (of_moves ? write_move : write_rerun)(writer, fold);
    return steps.count;
}

void lock_write(Text *out, const Plan *plan, const Symbols *symbols) {
    Arena *arena = out->arena;
    Writer writer = {out,
                     arena,
                     plan,
                     symbols,
                     {.arena = arena},
                     plan_staging(arena, plan),
                     arguments_new(arena, plan->graph),
                     NEW_ARRAY(arena, const Step *, plan->tensors.count)};
    EACH (step, plan->steps)
        for (int i = 0; (*step)->op && !(*step)->is_rerun && i < (*step)->output_count; i++)
            writer.makers[(*step)->outputs[i]->tensor->index] = *step;
    text_format(out, "%s: generated, for review. `shardgen diff` compares two.\nformat: %d\nname: ",
                LOCK_TITLE, LOCK_FORMAT);
    yaml_scalar(out, plan->job->name);
    text_char(out, '\n');
    if (plan->job->framework)
        text_format(out, "target: %s\n", plan->job->framework->name);
    write_mesh(out, &plan->target->mesh);
    write_dims(out, plan->graph);
    write_run_sizes(out, plan->graph, &plan->target->mesh);
    write_training(&writer);
    pipeline_write(out, plan, symbols->tables);
    write_totals(out, &plan->totals);
    size_t tensors = write_tensors(&writer);
    size_t aliases = write_aliases(&writer);
    size_t moves = write_steps(&writer, true);
    size_t reruns = write_steps(&writer, false);
    order_write(out, symbols->tables);
    text_format(out, "counts: {tensors: %zu, aliases: %zu, moves: %zu, reruns: %zu}\n", tensors,
                aliases, moves, reruns);
}
