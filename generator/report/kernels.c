#include "report/kernels.h"

#include "base/json.h"
#include "base/template.h"
#include "emit/c_text.h"
#include "report/spelling.h"

#include <stdlib.h>

extern const char template_kernels_c_in[], template_kernel_c_in[];

typedef struct NeededKernel {
    const char *op;
    unsigned adjustments;
    int step_count;
    Steps forms; // the first step of each form
    Map calls_seen, forms_seen;
    bool has_dtype[SG_DTYPE_COUNT];
} NeededKernel;

typedef VEC(NeededKernel *) NeededKernels;

// Steps have one form if they have the same arguments, stage and adjustments, and their operands
// the same types and numbers of dimensions.
static void form_key(Text *key, const Step *step) {
    key->count = 0;
    text_format(key, "%d %u", step->stage, step->adjustments);
    for (int i = 0; i < step->input_count + step->output_count; i++) {
        const Tensor *tensor = step_operand(step, i)->tensor;
        text_format(key, " %d:%d", tensor->dtype, tensor->shape->dim_count);
    }
    for (int i = 0; i < step->op->call->arg_count; i++)
        text_format(key, " %s", argument_text(key->arena, &step->op->call->args[i]));
}

static void add_step(NeededKernel *kernel, Step *step, Text *key) {
    kernel->step_count++;
    uintptr_t alike[] = {(uintptr_t)step->op->call, (uintptr_t)step->stage, step->adjustments};
    void **seen = map_slot(key->arena, &kernel->calls_seen, alike, sizeof alike);
    if (*seen)
        return;
    *seen = step;
    kernel->adjustments |= step->adjustments;
    for (int i = 0; i < step->input_count + step->output_count; i++)
        kernel->has_dtype[step_operand(step, i)->tensor->dtype] = true;
    form_key(key, step);
    seen = map_name_slot(key->arena, &kernel->forms_seen, key->at);
    if (!*seen)
        PUSH(key->arena, kernel->forms, *seen = step);
}

static int compare_ops(const void *a, const void *b) {
    return strcmp((*(NeededKernel *const *)a)->op, (*(NeededKernel *const *)b)->op);
}

static NeededKernels kernels_of(Arena *arena, const Plan *plan) {
    NeededKernels kernels = {0};
    Map by_op = {0};
    Text key = {.arena = arena};
    EACH (step, plan->steps) {
        if (!step_is_kernel(*step))
            continue;
        const char *op = (*step)->op->call->op_name;
        void **slot = map_name_slot(arena, &by_op, op);
        if (!*slot)
            PUSH(arena, kernels,
                 *slot = arena_copy(arena, &(NeededKernel){.op = op}, sizeof(NeededKernel)));
        add_step(*slot, *step, &key);
    }
    if (kernels.count)
        qsort((void *)kernels.at, kernels.count, sizeof(NeededKernel *), compare_ops);
    return kernels;
}

static Strings adjustment_names(Arena *arena, unsigned adjustments) {
    Strings names = {0};
    for (unsigned bit = 0; adjustments >> bit; bit++)
        if (adjustments >> bit & 1)
            PUSH(arena, names, sg_adjustment_name(bit));
    return names;
}

static Strings dtype_names(Arena *arena, const NeededKernel *kernel) {
    Strings names = {0};
    for (sg_dtype dtype = 0; dtype < SG_DTYPE_COUNT; dtype++)
        if (kernel->has_dtype[dtype])
            PUSH(arena, names, sg_dtype_name(dtype));
    return names;
}

static const char *listed(Arena *arena, Strings names, const char *prefix, const char *separator) {
    Text text = {.arena = arena};
    EACH (name, names)
        text_format(&text, "%s%s%s", text.count ? separator : "", prefix, *name);
    return text_string(&text);
}

void kernels_describe(Page *page, const Plan *plan) {
    Arena *arena = page->out->arena;
    NeededKernels kernels = kernels_of(arena, plan);
    page_heading(page, "%s needs %zu kernel%s", plan->job->name, kernels.count,
                 kernels.count == 1 ? "" : "s");
    Table table = {arena, .columns = "lrlll"};
    TABLE_ROW(&table, "op", "steps", "types", "adjustments", "first step");
    EACH (entry, kernels) {
        const NeededKernel *kernel = *entry;
        TABLE_ROW(&table, quoted(arena, kernel->op), arena_format(arena, "%d", kernel->step_count),
                  listed(arena, dtype_names(arena, kernel), "", ", "),
                  listed(arena, adjustment_names(arena, kernel->adjustments), "", ", "),
                  quoted(arena, kernel->forms.at[0]->id));
    }
    if (kernels.count)
        page_table(page, &table);
}

void kernels_json(Text *out, const Plan *plan) {
    NeededKernels kernels = kernels_of(out->arena, plan);
    text_char(out, '{');
    json_list_member(out, "kernels");
    EACH (kernel, kernels) {
        Strings dtypes = dtype_names(out->arena, *kernel);
        Strings adjustments = adjustment_names(out->arena, (*kernel)->adjustments);
        json_next_line(out, 2);
        text_char(out, '{');
        json_string_member(out, "op", (*kernel)->op);
        json_int_member(out, "steps", (*kernel)->step_count);
        json_key(out, "dtypes");
        json_quoted_list(out, &dtypes);
        json_key(out, "adjustments");
        json_quoted_list(out, &adjustments);
        text_char(out, '}');
    }
    text_add(out, "]}\n");
}

static const char *adjustments_text(Arena *arena, unsigned adjustments) {
    return listed(arena, adjustment_names(arena, adjustments), "SG_ADJUST_", " | ");
}

static void write_form(Text *out, const Step *step) {
    Arena *arena = out->arena;
    text_add(out, "// As in `");
    c_comment(out, step->id);
    text_char(out, '`');
    if (step->stage_count > 1)
        text_format(out, ", with `stage` %d of %d", step->stage, step->stage_count);
    if (step->adjustments)
        text_format(out, ", where it must honour %s", adjustments_text(arena, step->adjustments));
    text_add(out, ":\n");
    for (int i = 0; i < step->input_count + step->output_count; i++) {
        const TensorValue *value = step_operand(step, i);
        bool is_input = i < step->input_count;
        text_format(out, "//     %s[%d] %s %s\n", is_input ? "inputs" : "outputs",
                    is_input ? i : i - step->input_count, sg_dtype_name(value->tensor->dtype),
                    local_shape_text(arena, value->layout));
    }
    for (int i = 0; i < step->op->call->arg_count; i++) {
        text_format(out, "//     args[%d] ", i);
        c_comment(out, argument_text(arena, &step->op->call->args[i]));
        text_char(out, '\n');
    }
}

// Names that differ only in what C cannot spell are told apart by a number.
static const char *function_name(Arena *arena, Map *taken, const char *op) {
    Text name = {.arena = arena};
    text_add(&name, "run");
    c_words(&name, op);
    if (map_find_name(taken, name.at))
        text_format(&name, "__%zu", taken->count);
    return *map_name_slot(arena, taken, name.at) = name.at;
}

void kernels_skeleton(Text *out, const Plan *plan) {
    Arena *arena = out->arena;
    NeededKernels kernels = kernels_of(arena, plan);
    Text functions = {.arena = arena}, rows = {.arena = arena};
    Map taken = {0};
    EACH (entry, kernels) {
        const NeededKernel *kernel = *entry;
        Text forms = {.arena = arena};
        EACH (step, kernel->forms)
            write_form(&forms, *step);
        Slot slots[] = {{"forms", forms.at},
                        {"function", function_name(arena, &taken, kernel->op)}};
        template_fill(&functions, template_kernel_c_in, slots, COUNT_OF(slots));
        text_add(&rows, "    {");
        c_string(&rows, kernel->op);
        text_format(&rows, ", %s, %s},\n", slots[1].value,
                    kernel->adjustments ? adjustments_text(arena, kernel->adjustments) : "0");
    }
    Slot slots[] = {{"name", plan->job->name},
                    {"functions", text_string(&functions)},
                    {"rows", kernels.count ? rows.at : "    {NULL, NULL, 0},\n"}};
    template_fill(out, template_kernels_c_in, slots, COUNT_OF(slots));
}
