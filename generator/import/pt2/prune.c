// Keeps the steps that the outputs need. Only those have to be ones that a plan can hold.
#include "import/pt2/passes.h"

#include <string.h>

static bool fail_type(const Program *program, const char *subject, const Type *type) {
    Tag tag = strstr(type->problem, "limit") ? TAG_LIMIT : TAG_UNSUPPORTED;
    return fail(program->diag, program->source, tag, "%s %s", subject, type->problem);
}

static bool check_step(const Program *program, const FxNode *step) {
    Arena *arena = program->arena;
    if (step->reads_stale)
        return fail_aliased(program, arena_format(arena, "%s reads", fx_node_text(arena, step)));
    for (size_t i = 0; i < step->results.count; i++) {
        const Var *result = step->results.at[i];
        if (i < step->computed && result->type->problem)
            return fail_type(program,
                             arena_format(arena, "the result of %s", fx_node_text(arena, step)),
                             result->type);
    }
    EACH (piece, step->call)
        if (piece->kind == TERM_SIZE && piece->size->from_data)
            return fail(program->diag, program->source, TAG_UNSUPPORTED,
                        "%s takes a number that depends on data", fx_node_text(arena, step));
    return true;
}

// Returns whether the step is needed, and if so marks what it reads.
static bool mark_operands(FxNode *step) {
    bool needed = false;
    for (size_t i = 0; i < step->results.count; i++) {
        needed = needed || step->results.at[i]->live;
        if (step->results.at[i]->live && i >= step->computed) {
            step->computed = step->results.count; // more than the library's op gives
            step->call.count = 0;
        }
    }
    if (!needed)
        return false;
    EACH (piece, step->call)
        if (piece->kind == TERM_VAR)
            piece->var->live = true;
    EACH (arg, step->args) {
        Terms items = term_items(&arg->term);
        EACH (item, items) {
            if (item->kind != TERM_VAR)
                continue;
            item->var->live = item->var->live || !step->call.count;
            item->var->is_variance = item->var->is_variance || !strcmp(arg->name, "running_var");
        }
    }
    return true;
}

static bool check_inputs(Program *program) {
    size_t kept = 0;
    EACH (input, program->inputs) {
        Var *var = *input;
        if (var->type->problem && (var->live || var->update))
            return fail_type(program, arena_format(program->arena, "`%s`", var->name), var->type);
        if (!var->type->problem && !var->tied_to)
            program->inputs.at[kept++] = var;
    }
    program->inputs.count = kept;
    return true;
}

bool prune_steps(Program *program) {
    EACH (output, program->outputs)
        output->var->live = true;
    EACH (input, program->inputs)
        if ((*input)->update)
            (*input)->update->live = true;
    for (size_t i = program->steps.count; i-- > 0;)
        if (!mark_operands(program->steps.at[i]))
            program->steps.at[i] = NULL;
    if (!check_inputs(program))
        return false;
    size_t kept = 0;
    EACH (step, program->steps) {
        if (*step && !check_step(program, *step))
            return false;
        if (*step)
            program->steps.at[kept++] = *step;
    }
    program->steps.count = kept;
    return true;
}
