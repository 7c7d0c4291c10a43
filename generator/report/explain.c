#include "report/explain.h"

#include "base/numbers.h"
#include "base/units.h"
#include "driver/plan.h"
#include "layout/shards.h"
#include "report/cause.h"
#include "report/keeping.h"
#include "report/route_text.h"
#include "report/spelling.h"
#include "report/stages.h"
#include "report/totals.h"
#include "report/trained.h"

#include <string.h>

// Of a long chain, this many links are shown at each end.
enum { LINKS_SHOWN = 4 };

typedef struct Explainer {
    Page *page;
    const Plan *plan;
    const Tensor *const *params; // from trained_parameters
} Explainer;

// The state or parameter that it is the next value of, or NULL.
static const Tensor *updated_by(const Graph *graph, const Tensor *next) {
    EACH (tensor, graph->tensors)
        if ((*tensor)->update == next && *tensor != next)
            return *tensor;
    return NULL;
}

static void describe_tensor(const Explainer *explainer, const TensorValue *home) {
    Page *page = explainer->page;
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
    if (home->buffer->is_stacked)
        page_line(page, "Its buffer has room for each of the %d micro-batches.",
                  explainer->plan->graph->microbatches);
    const Tensor *param = explainer->params[tensor->index],
                 *updated = updated_by(explainer->plan->graph, tensor);
    if (param && tensor->role == SG_STATE)
        page_line(page, "It is the optimizer's %s `%s`.",
                  tensor->master_of ? "master copy of" : "state for", param->name);
    if (updated)
        page_line(page, "It is the next value of `%s`%s.", updated->name,
                  home->buffer->owner == explainer->plan->homes[updated->index]
                      ? ", and is written over that"
                      : "");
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

// `optimizer` pins a gradient and its state, on the axes where the plan does not pin the gradient.
static const char *optimizer_cause(const Explainer *explainer, const Tensor *tensor, int axis) {
    Arena *arena = explainer->page->out->arena;
    const Tensor *param = explainer->params[tensor->index];
    const Pin *pin = tensor->pin;
    if (!param || !pin || !param->update)
        return tensor->of_optimizer && tensor->role == SG_STATE ? "every rank counts the steps"
                                                                : NULL;
    if (pin != param->gradient->pin)
        return tensor->role == SG_STATE
                   ? "the planner's choice, as it has not its parameter's shape"
                   : NULL;
    const char *source = source_text(arena, pin->sources[axis]);
    if (!has_bit(pin->implied, axis))
        return tensor == param->gradient ? NULL
                                         : arena_format(arena, "it follows the pin of `%s` at %s",
                                                        param->gradient->name, source);
    if (has_bit(pin->automatic, axis))
        return arena_format(arena, "the planner's choice, as `%s` is `auto` at %s", param->name,
                            source);
    if (!pin->at[axis].pieces ||
        (param->pin && has_bit(param->pin->fixed, axis) && param->pin->at[axis].pieces))
        return NULL;
    const Op *update = param->update->producer;
    return arena_format(arena, "`shard` splits it, for the optimizer at %s",
                        source_text(arena, update->source));
}

static const char *cause_text(const Explainer *explainer, const TensorValue *copy, int axis) {
    Arena *arena = explainer->page->out->arena;
    const Plan *plan = explainer->plan;
    const char *cause = copy == plan->homes[copy->tensor->index]
                            ? optimizer_cause(explainer, copy->tensor, axis)
                            : NULL;
    if (cause)
        return cause;
    const Pin *pin = copy->tensor->pin;
    const Step *step = copy->made_by;
    if (copy_is_pinned(plan, copy, axis) && has_bit(pin->implied, axis))
        return arena_format(arena, "%s is laid out like `%s`",
                            step ? "a gradient" : "an optimizer's state",
                            explainer->params[copy->tensor->index]->name);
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

static void add_link(Table *table, const Explainer *explainer, const TensorValue *copy, int axis) {
    TABLE_ROW(table, copy->tensor->name, placement_text(table->arena, &copy->layout->at[axis]),
              cause_text(explainer, copy, axis));
}

// Without a pin of their own, gradients, next values and the optimizer's state follow a stored
// tensor, not the ops that make them. NULL for any other. `*what` says which it is.
static const Tensor *followed_by(const Explainer *explainer, const Tensor *tensor, int axis,
                                 const char **what) {
    const Pin *pin = tensor->pin;
    if (pin && has_bit((pin->fixed | pin->automatic) & ~pin->implied, axis))
        return NULL;
    *what = tensor->role == SG_STATE ? "an optimizer's state" : "a gradient";
    if (pin && has_bit(pin->implied, axis))
        return optimizer_cause(explainer, tensor, axis) ? NULL : explainer->params[tensor->index];
    const Tensor *followed = parameter_of(explainer->plan->graph, tensor);
    if (followed || !tensor->producer)
        return followed;
    *what = "a next value";
    followed = updated_by(explainer->plan->graph, tensor);
    TensorValue *const *homes = explainer->plan->homes;
    return followed && homes[followed->index]->layout == homes[tensor->index]->layout ? followed
                                                                                      : NULL;
}

static void describe_axis(const Explainer *explainer, const TensorValue *home, int axis) {
    Page *page = explainer->page;
    const Plan *plan = explainer->plan;
    Arena *arena = page->out->arena;
    const char *placement = placement_text(arena, &home->layout->at[axis]), *what = NULL;
    page_heading(page, "why %s along %s", placement, plan->target->mesh.names[axis]);
    if (axis == plan->job->constraints.pipeline.axis) {
        explain_stages(page, plan, home->tensor, explainer->params[home->tensor->index]);
        return;
    }
    const Tensor *followed = followed_by(explainer, home->tensor, axis, &what);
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
        add_link(&table, explainer, chain.at[i], axis);
    }
    if (followed)
        TABLE_ROW(&table, home->tensor->name, placement,
                  arena_format(arena, "%s is laid out like `%s`", what, followed->name));
    page_table(page, &table);
}

// The tensor itself, an unnamed intermediate of its statement, or what it is the sum of.
static bool belongs_to(const Tensor *part, const Tensor *tensor) {
    size_t length = strlen(tensor->name);
    const Op *op = tensor->producer;
    return part == tensor ||
           (op && op->call->rule->kind == SG_ACCUMULATE && op->operands[0] == part) ||
           (strncmp(part->name, tensor->name, length) == 0 && part->name[length] == '~');
}

static void describe_moves(Page *page, const Plan *plan, const Tensor *tensor) {
    Arena *arena = page->out->arena;
    Table table = {.arena = arena, .columns = "lllrrrll"};
    TABLE_ROW(&table, "name", "over", "layout", "runs", "traffic", "time", "read by", "reason");
    size_t heading_cells = table.cells.count;
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (!step->move || !belongs_to(step->inputs[0]->tensor, tensor))
            continue;
        const Step *served = step_served(plan, step);
        int runs = step_runs(plan, step);
        TABLE_ROW(&table, step->id, axes_text(arena, &plan->target->mesh, step->move->axes),
                  conversion_text(arena, step->move),
                  plan->graph->microbatches > 1 ? arena_format(arena, "%d", runs) : "",
                  bytes_text(arena, saturating_mul(step->move->bytes, runs)),
                  seconds_text(arena, step->seconds * runs), served ? served->id : "",
                  step->reason);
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
    Explainer explainer = {page, plan, trained_parameters(page->out->arena, plan)};
    describe_tensor(&explainer, home);
    for (int axis = 0; axis < plan->target->mesh.axis_count; axis++)
        if (plan->target->mesh.sizes[axis] > 1)
            describe_axis(&explainer, home, axis);
    describe_keeping(page, plan, tensor);
    describe_moves(page, plan, tensor);
    describe_next_best(page, plan, tensor);
}
