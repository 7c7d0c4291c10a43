// Dead-code elimination, in one sweep backward from the outputs and updates. Only what is left has
// to be something that a plan can hold, so a model may compute a `uint64` tensor that it drops.
#include "import/passes.h"

#include <string.h>

// Returns whether the statement is needed, and if so marks what it reads.
static bool mark_operands(ImportStatement *statement) {
    bool needed = false;
    for (size_t i = 0; i < statement->results.count; i++) {
        needed |= statement->results.at[i]->live;
        if (statement->results.at[i]->live && i >= statement->result_count) {
            statement->result_count = statement->results.count;
            statement->call = statement->call_of_all;
            statement->placeholders.count = statement->call ? statement->placeholders.count : 0;
        }
    }
    if (!needed)
        return false;
    EACH (operand, statement->placeholders)
        if (operand->term.kind == TERM_VAR)
            operand->term.var->live = true;
    if (statement->call)
        return true;
    EACH (arg, statement->args) {
        Terms items = term_items(&arg->term);
        EACH (item, items)
            if (item->kind == TERM_VAR)
                item->var->live = true;
    }
    return true;
}

static bool fail_type(const ImportModel *model, const char *subject, const TensorType *type) {
    Tag tag = strstr(type->problem, "limit") ? TAG_LIMIT : TAG_UNSUPPORTED;
    return fail(model->diag, model->source, tag, "%s %s", subject, type->problem);
}

static bool check_statement(const ImportModel *model, const ImportStatement *statement) {
    Arena *arena = model->arena;
    if (statement->problem) {
        fail(model->diag, model->source, TAG_UNSUPPORTED, "%s %s", statement_text(arena, statement),
             statement->problem);
        return diag_help(model->diag, "%s", statement->fix);
    }
    for (size_t i = 0; i < statement->result_count; i++)
        if (statement->results.at[i]->type->problem)
            return fail_type(
                model, arena_format(arena, "the result of %s", statement_text(arena, statement)),
                statement->results.at[i]->type);
    EACH (operand, statement->placeholders)
        if (operand->term.kind == TERM_SIZE && operand->term.size->from_data)
            return fail(model->diag, model->source, TAG_UNSUPPORTED,
                        "%s takes a number that depends on data", statement_text(arena, statement));
    return true;
}

bool prune(ImportModel *model) {
    EACH (output, model->outputs)
        output->var->live = true;
    EACH (input, model->inputs) {
        if ((*input)->update) {
            (*input)->update->live = true;
            (*input)->role = SG_STATE;
        }
    }
    for (size_t i = model->statements.count; i--;)
        if (!mark_operands(model->statements.at[i]))
            model->statements.at[i] = NULL;

    size_t kept = 0;
    EACH (input, model->inputs) {
        Var *var = *input;
        if (var->type->problem && (var->live || var->update))
            return fail_type(model, arena_format(model->arena, "`%s`", var->name), var->type);
        if (!var->type->problem && !var->tied_to)
            model->inputs.at[kept++] = var;
    }
    model->inputs.count = kept;

    kept = 0;
    EACH (statement, model->statements) {
        if (*statement && !check_statement(model, *statement))
            return false;
        if (*statement)
            model->statements.at[kept++] = *statement;
    }
    model->statements.count = kept;
    return true;
}
