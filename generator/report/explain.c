#include "report/explain.h"

#include "base/numbers.h"
#include "base/units.h"
#include "driver/plan.h"
#include "layout/shards.h"
#include "report/cause.h"
#include "report/route_text.h"
#include "report/spelling.h"
#include "report/totals.h"

#include <string.h>

// Of a long chain, this many links are shown at each end.
enum { LINKS_SHOWN = 4 };

static void describe_tensor(Page *page, const TensorValue *home) {
    Arena *arena = page->out->arena;
    const Tensor *tensor = home->tensor;
    page_heading(page, "`%s` is %s on %s", tensor->name, layout_text(arena, home->layout),
                 mesh_text(arena, home->layout->mesh));
    const Op *producer = tensor->producer;
    page_line(page, "%s %s, %s%s at %s", sg_dtype_name(tensor->dtype),
              shape_text(arena, tensor->shape), producer ? "computed by " : role_name(tensor->role),
              producer ? producer->call->op_name : " declared",
              source_text(arena, producer ? producer->source : tensor->source));
    page_line(page, "The largest shard is %s, or %s.", local_shape_text(arena, home->layout),
              bytes_text(arena, value_bytes(home)));
    EACH (alias, tensor->aliases)
        page_line(page, "It is also called `%s`.", *alias);
}

static const Tensor *parameter_of(const Graph *graph, const Tensor *gradient) {
    EACH (tensor, graph->tensors)
        if ((*tensor)->gradient == gradient)
            return *tensor;
    return NULL;
}

static const char *op_cause(Arena *arena, const Step *step, int axis) {
    Text text = {.arena = arena};
    text_add(&text, step->op->call->op_name);
    for (int i = 0; i < step->input_count; i++)
        text_format(&text, "%s `%s` as %s", i ? "," : " of", step->inputs[i]->tensor->name,
                    placement_text(arena, &step->inputs[i]->layout->at[axis]));
    return text.at;
}

static const char *cause_text(Arena *arena, const Plan *plan, const TensorValue *copy, int axis) {
    const Pin *pin = copy->tensor->pin;
    const Step *step = copy->made_by;
    if (copy_is_pinned(plan, copy, axis))
        return arena_format(arena, "pinned at %s", source_text(arena, pin->sources[axis]));
    if (step && step->move)
        return arena_format(arena, "%s: %s", move_text(arena, step->move), step->reason);
    if (step)
        return op_cause(arena, step, axis);
    if (pin && has_bit(pin->automatic, axis))
        return arena_format(arena, "the planner's choice, as it is `auto` at %s",
                            source_text(arena, pin->sources[axis]));
    return "no pin sets this axis, so it is replicated";
}

static void add_link(Table *table, const Plan *plan, const TensorValue *copy, int axis) {
    TABLE_ROW(table, copy->tensor->name, placement_text(table->arena, &copy->layout->at[axis]),
              cause_text(table->arena, plan, copy, axis));
}

// A gradient that has no pin of its own follows its parameter, not the ops that make it.
static void describe_axis(Page *page, const Plan *plan, const TensorValue *home, int axis) {
    Arena *arena = page->out->arena;
    const char *placement = placement_text(arena, &home->layout->at[axis]);
    page_heading(page, "why %s along %s", placement, plan->target->mesh.names[axis]);
    const Pin *pin = home->tensor->pin;
    bool has_pin = pin && has_bit(pin->fixed | pin->automatic, axis);
    const Tensor *followed = has_pin ? NULL : parameter_of(plan->graph, home->tensor);
    Chain chain = chain_of_cause(arena, plan, followed ? plan->homes[followed->index] : home, axis);
    Table table = {.arena = arena, .columns = "lll"};
    TABLE_ROW(&table, "tensor", "is", "because");
    size_t skipped =
        chain.count > 2 * (size_t)LINKS_SHOWN + 1 ? chain.count - 2 * (size_t)LINKS_SHOWN : 0;
    for (size_t i = 0; i < chain.count; i++) {
        if (skipped && i == LINKS_SHOWN) {
            TABLE_ROW(&table, "⋮", "", arena_format(arena, "%zu more steps", skipped));
            i += skipped;
        }
        add_link(&table, plan, chain.at[i], axis);
    }
    if (followed)
        TABLE_ROW(&table, home->tensor->name, placement,
                  arena_format(arena, "a gradient is laid out like `%s`", followed->name));
    page_table(page, &table);
}

// The tensor itself, or an unnamed intermediate of its statement.
static bool belongs_to(const Tensor *part, const Tensor *tensor) {
    size_t length = strlen(tensor->name);
    return part == tensor ||
           (strncmp(part->name, tensor->name, length) == 0 && part->name[length] == '~');
}

static void describe_moves(Page *page, const Plan *plan, const Tensor *tensor) {
    Arena *arena = page->out->arena;
    Table table = {.arena = arena, .columns = "lllrrll"};
    TABLE_ROW(&table, "name", "over", "layout", "traffic", "time", "read by", "reason");
    size_t heading_cells = table.cells.count;
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (!step->move || !belongs_to(step->inputs[0]->tensor, tensor))
            continue;
        const Step *served = step_served(plan, step);
        TABLE_ROW(&table, step->id, axes_text(arena, &plan->target->mesh, step->move->axes),
                  conversion_text(arena, step->move), bytes_text(arena, step->move->bytes),
                  seconds_text(arena, step->seconds), served ? served->id : "", step->reason);
    }
    page_heading(page, table.cells.count > heading_cells ? "its moves" : "it is never moved");
    page_table(page, &table);
}

static void describe_next_best(Page *page, const Plan *plan, const Tensor *tensor) {
    Alternative next;
    if (!plan_next_best(plan, tensor, &next)) {
        page_heading(page, "the pins leave it no other layout");
        return;
    }
    page_heading(page, "the next best layout is %s", layout_text(page->out->arena, next.layout));
    totals_compare(page, "this plan", &plan->totals, "next best", &next.totals);
}

void tensor_explain(Page *page, const Plan *plan, const Tensor *tensor) {
    const TensorValue *home = plan->homes[tensor->index];
    describe_tensor(page, home);
    for (int axis = 0; axis < plan->target->mesh.axis_count; axis++)
        if (plan->target->mesh.sizes[axis] > 1)
            describe_axis(page, plan, home, axis);
    describe_moves(page, plan, tensor);
    describe_next_best(page, plan, tensor);
}
