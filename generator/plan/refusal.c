#include "plan/refusal.h"

#include "base/numbers.h"
#include "plan/recut.h"

#include <string.h>

static const char *describe(Arena *arena, const Tensor *tensor, const Layout *layout, int axis) {
    const sg_placement *at = &layout->at[axis];
    const char *axis_name = layout->mesh->names[axis];
    if (at->pieces)
        return arena_format(arena, "dimension %d of `%s` split over %s", at->dim, tensor->name,
                            axis_name);
    return arena_format(arena, "`%s` still a partial %s over %s", tensor->name,
                        sg_reduction_name(at->reduction), axis_name);
}

static void note_layout(Diag *diag, const Tensor *tensor, const Layout *layout, int axis) {
    const char *spelled = layout_text(diag->arena, layout);
    if (tensor->pin && has_bit(tensor->pin->fixed, axis))
        diag_note(diag, "%s is %s, pinned at %s", tensor->name, spelled,
                  source_text(diag->arena, tensor->pin->sources[axis]));
    else
        diag_note(diag, "%s is %s, as %s makes it at %s", tensor->name, spelled,
                  tensor->producer ? tensor->producer->call->op_name : "its declaration",
                  source_text(diag->arena, tensor->source));
}

// The fewest axes, starting from the one in the way, along which replicating the input lets the op
// run; all that it uses, if other inputs are in the way too.
static AxisSet mending_axes(Strategies *strategies, const Rule *rule, const Layout *const *inputs,
                            Obstacle obstacle) {
    Layouts *layouts = &strategies->graph->layouts;
    const Layout **mended =
        arena_copy(strategies->arena, inputs, (size_t)rule->input_count * sizeof *inputs);
    int input = obstacle.input;
    AxisSet axes = 0;
    while (obstacle.input == input && obstacle.axis >= 0 && !has_bit(axes, obstacle.axis)) {
        axes |= axis_bit(obstacle.axis);
        mended[input] = layout_borrowing(layouts, inputs[input], axes,
                                         layout_replicated(layouts, inputs[input]->shape));
        if (!mended[input] || strategy_following(strategies, rule, mended, &obstacle))
            break;
    }
    return axes;
}

static void suggest_pin(Diag *diag, const Tensor *tensor, const Layout *layout, AxisSet axes) {
    Text pin = {.arena = diag->arena};
    for (int axis = 0; axes >> axis; axis++)
        if (has_bit(axes, axis))
            text_format(&pin, "%s%s: R", pin.count ? ", " : "", layout->mesh->names[axis]);
    const char *verb = axes & layout->partial ? "reduce" : "gather";
    if (strchr(tensor->name, '~'))
        diag_help(diag,
                  "to %s it here, give it a statement of its own, `whole = ...`, and pin "
                  "`whole: {%s}`",
                  verb, text_string(&pin));
    else if (tensor->producer && !tensor->pin)
        diag_help(diag, "to %s it, pin `%s: {%s}`", verb, tensor->name, text_string(&pin));
    else
        diag_help(diag, "to %s it here, add `whole = identity(%s)` and pin `whole: {%s}`", verb,
                  tensor->name, text_string(&pin));
}

// The choices all fitted, but together they give some operand a layout that has no spelling.
static Obstacle last_cut(const Rule *rule, const Layout *const *inputs) {
    Obstacle last = {.rival = -1};
    for (int i = 0; i < rule->input_count; i++)
        for (int axis = last.axis; axis < inputs[i]->mesh->axis_count; axis++)
            if (has_bit(inputs[i]->split | inputs[i]->partial, axis))
                last = (Obstacle){axis, i, -1};
    return last;
}

bool refuse_op(Strategies *strategies, Diag *diag, const Node *node, const Layout *const *inputs,
               Obstacle obstacle) {
    if (obstacle.axis < 0)
        obstacle = last_cut(node->rule, inputs);
    const Op *op = node->op;
    const Tensor *tensor = op->operands[obstacle.input];
    const Layout *layout = inputs[obstacle.input];
    const char *what = describe(diag->arena, tensor, layout, obstacle.axis);
    const Tensor *rival = obstacle.rival >= 0 ? op->operands[obstacle.rival] : NULL;
    if (rival)
        what = arena_format(diag->arena, "%s and %s", what,
                            describe(diag->arena, rival, inputs[obstacle.rival], obstacle.axis));
    fail(diag, op->source, TAG_NEEDS_COMMUNICATION, "%s cannot run with %s", op->call->op_name,
         what);
    if (strchr(node->tensor->name, '.'))
        diag_note(diag, "while computing %s", node->tensor->name);
    note_layout(diag, tensor, layout, obstacle.axis);
    if (rival)
        note_layout(diag, rival, inputs[obstacle.rival], obstacle.axis);
    suggest_pin(diag, tensor, layout, mending_axes(strategies, node->rule, inputs, obstacle));
    return false;
}
