// Turns the exported nodes into pure steps. A write in place gives its target a new value, and is
// carried back through the slices that the target was taken from. Any other tensor that shares the
// memory is then stale, and may not be read.
#include "import/pt2/aten.h"
#include "import/pt2/passes.h"
#include "syntax/expr.h"

#include <string.h>

typedef struct Functionalizer {
    Program *program;
    Map rows;
} Functionalizer;

static bool is_op(const FxNode *node, const char *op) {
    return strcmp(node->space, "aten") == 0 && strcmp(node->op, op) == 0;
}

static bool is_stale(const Var *var) {
    return var->seen != var->storage->writes;
}

// The tensor that the step merely hands on, if it does nothing else.
static Var *handed_on(const FxNode *step, const AtenRow *row) {
    Var *self = fx_node_self(step), *result = step->results.at[0];
    bool idle = row->flags & ATEN_IDLE || step->call.count == 1 ||
                (is_op(step, "detach") && self && !self->differentiable);
    return idle && step->call.count && self && self->type == result->type &&
                   step->results.count == 1
               ? self
               : NULL;
}

static bool passes_gradient(const FxNode *step) {
    bool passes = false;
    EACH (piece, step->call)
        passes = passes || (piece->kind == TERM_VAR && piece->var->differentiable);
    return !step->call.count || (passes && !is_op(step, "detach"));
}

// The arguments of `step` are values already. Returns the value of its first result.
static Var *add_step(Functionalizer *lowering, FxNode *step) {
    Program *program = lowering->program;
    const AtenRow *row = aten_row(program->arena, &lowering->rows, step);
    step->computed = row && row->flags & ATEN_FIRST_ONLY ? 1 : step->results.count;
    if (row)
        aten_spell(program->arena, row, step);
    Var *same = row && !step->reads_stale ? handed_on(step, row) : NULL;
    if (same)
        return same;
    bool differentiable = passes_gradient(step);
    EACH (result, step->results) {
        (*result)->producer = step;
        (*result)->differentiable = differentiable && sg_dtype_is_float((*result)->type->dtype);
    }
    step->index = program->steps.count;
    PUSH(program->arena, program->steps, step);
    return step->results.at[0];
}

static Var *cast(Functionalizer *lowering, const FxNode *cause, Var *value, sg_dtype dtype) {
    const Type *type = type_with_dtype(lowering->program, value->type, dtype);
    return add_step(lowering, fx_node_new(lowering->program, cause, "to", value, type));
}

// Under autocast, and in place, an op computes in the type of its result.
static void cast_operands(Functionalizer *lowering, FxNode *step) {
    sg_dtype dtype = step->results.at[0]->type->dtype;
    if (!sg_dtype_is_float(dtype) || is_op(step, "to") || is_op(step, "type_as"))
        return;
    EACH (arg, step->args) {
        Terms items = term_items(&arg->term);
        EACH (item, items)
            if (item->kind == TERM_VAR && sg_dtype_is_float(item->var->type->dtype))
                item->var = cast(lowering, step, item->var, dtype);
    }
}

// `copy(self, src)` is `src`, in the type and shape of `self`.
static Var *add_copy_or_step(Functionalizer *lowering, FxNode *step) {
    bool copies = (is_op(step, "copy") || is_op(step, "fill")) && step->args.count >= 2 &&
                  step->args.at[1].term.kind == TERM_VAR;
    if (!copies)
        return add_step(lowering, step);
    const Type *type = step->results.at[0]->type;
    Var *source = cast(lowering, step, step->args.at[1].term.var, type->dtype);
    return add_step(lowering, fx_node_new(lowering->program, step, "expand", source, type));
}

// The value of `whole` once its `view` holds `part`. NULL when that cannot be told.
static Var *put_back(Functionalizer *lowering, const FxNode *cause, const FxNode *view,
                     const Var *whole, Var *part) {
    bool is_slice = is_op(view, "slice");
    if (is_op(view, "alias") || is_op(view, "detach") || (is_slice && part->type == whole->type))
        return part;
    if (!is_slice && !is_op(view, "select"))
        return NULL;
    Program *program = lowering->program;
    const char *op = is_slice ? "slice_scatter" : "select_scatter";
    FxNode *step = fx_node_new(program, cause, op, whole->value, whole->type);
    PUSH(program->arena, step->args, (Arg){.name = "src", .term = var_term(part)});
    for (size_t i = 1; i < view->args.count; i++)
        PUSH(program->arena, step->args, view->args.at[i]);
    return add_step(lowering, step);
}

static void write_to(Functionalizer *lowering, const FxNode *cause, Var *target, Var *value) {
    size_t before = target->storage->writes++;
    for (int depth = 0; value && depth < DEEPEST_NESTING; depth++) {
        target->value = value;
        target->seen = before + 1;
        const FxNode *view = target->view;
        target = view ? fx_node_self(view)->same : NULL;
        bool current = target && target->seen == before;
        value = current ? put_back(lowering, cause, view, target, value) : NULL;
    }
}

// `add_` is `add`, and `__iand__` is `__and__`. NULL for an op that does not work in place.
static const char *pure_op(Arena *arena, const char *op) {
    size_t length = strlen(op);
    if (strcmp(op, "__iand__") == 0 || strcmp(op, "__ior__") == 0 || strcmp(op, "__ixor__") == 0)
        return arena_format(arena, "__%s", op + 3);
    bool in_place = length > 1 && op[length - 1] == '_' && op[length - 2] != '_';
    return in_place ? arena_string(arena, op, length - 1) : NULL;
}

// Copies the node with the present value of each tensor, and sets `*target` if it writes to one.
static FxNode *step_of(Program *program, const FxNode *node, Var **target) {
    FxNode *step = arena_copy(program->arena, node, sizeof *node);
    const char *pure = strcmp(node->space, "aten") == 0 ? pure_op(program->arena, node->op) : NULL;
    step->op = pure ? pure : node->op;
    step->args.count = step->args.capacity = 0;
    *target = pure ? fx_node_self(node) : NULL;
    EACH (original, node->args) {
        Arg arg = *original;
        if (arg.is_keyword && arg.term.kind == TERM_VAR && strcmp(arg.name, "out") == 0) {
            *target = arg.term.var;
            continue;
        }
        if (arg.term.kind == TERM_LIST)
            arg.term.list.at =
                arena_copy(program->arena, arg.term.list.at, arg.term.list.count * sizeof(Term));
        Terms items = term_items(&arg.term);
        EACH (item, items) {
            if (item->kind != TERM_VAR)
                continue;
            step->reads_stale = step->reads_stale || is_stale(item->var->same);
            item->var = item->var->same->value;
        }
        PUSH(program->arena, step->args, arg);
    }
    return step;
}

// A cast, or `contiguous`, returns its operand unless it has something to change.
static bool surely_copies(const FxNode *node, const Var *self, const Var *result) {
    const Arg *copy = fx_node_arg(node, "copy", strlen("copy"));
    if (copy && term_is(&copy->term, "true"))
        return true;
    if (is_op(node, "contiguous"))
        return self->strides != result->strides;
    return !is_op(node, "view") && self->type->dtype != result->type->dtype;
}

static void lower_node(Functionalizer *lowering, const FxNode *node) {
    Var *target, *first = node->results.at[0], *self = fx_node_self(node);
    FxNode *step = step_of(lowering->program, node, &target);
    const AtenRow *row = aten_row(lowering->program->arena, &lowering->rows, step);
    bool is_view = row && row->flags & ATEN_VIEW && self && !surely_copies(node, self, first);
    if (!is_view && (node->autocast || target))
        cast_operands(lowering, step);
    first->value = add_copy_or_step(lowering, step);
    if (is_view) {
        EACH (result, node->results) {
            (*result)->view = node;
            (*result)->storage = self->same->storage;
            (*result)->seen = self->same->seen;
        }
    } else if (target) {
        first->same = target->same;
        write_to(lowering, step, target->same, first->value);
    }
}

// A node without tensor results checks something, computes a size, or writes in place.
static bool has_hidden_effect(Arena *arena, const FxNode *node) {
    if (strcmp(node->space, "aten") == 0)
        return pure_op(arena, node->op);
    EACH (arg, node->args) {
        Terms items = term_items(&arg->term);
        if (items.count && items.at->kind == TERM_VAR)
            return true;
    }
    return false;
}

static bool settle(Program *program, Var **var, const char *name) {
    if (is_stale((*var)->same))
        return fail_aliased(program, arena_format(program->arena, "`%s` is", name));
    *var = (*var)->same->value;
    return true;
}

static bool settle_outputs(Program *program) {
    EACH (output, program->outputs)
        if (!settle(program, &output->var, output->name))
            return false;
    EACH (input, program->inputs) {
        Var *var = *input;
        var->update = var->writes ? var : var->update;
        if (var->update && !settle(program, &var->update, var->name))
            return false;
        var->update = var->update == var ? NULL : var->update;
        var->role = var->update ? SG_STATE : var->role;
    }
    return true;
}

bool lower_effects(Program *program) {
    Functionalizer lowering = {.program = program};
    EACH (node, program->nodes) {
        if ((*node)->results.count) {
            lower_node(&lowering, *node);
        } else if (has_hidden_effect(program->arena, *node)) {
            fail(program->diag, program->source, TAG_UNSUPPORTED,
                 "%s returns no tensor, so it writes in place",
                 fx_node_text(program->arena, *node));
            return diag_help(program->diag, HOW_TO_DECOMPOSE);
        }
    }
    return settle_outputs(program);
}
