#include "import/pt2/program.h"

#include <string.h>

Terms term_items(Term *term) {
    return term->kind == TERM_LIST ? (Terms){term->list.at, term->list.count} : (Terms){term, 1};
}

bool term_is(const Term *term, const char *text) {
    return term->kind == TERM_TEXT && strcmp(term->text, text) == 0;
}

const Type *type_intern(Program *program, const Type *type) {
    return map_intern(program->arena, &program->types, type, sizeof *type);
}

const Type *type_with_dtype(Program *program, const Type *type, sg_dtype dtype) {
    Type changed = *type;
    changed.dtype = dtype;
    return type_intern(program, &changed);
}

Var *var_new(Program *program, const Type *type, sg_role role) {
    Var *var = NEW(program->arena, Var);
    *var = (Var){.type = type, .role = role, .same = var, .value = var, .storage = var};
    return var;
}

FxNode *fx_node_new(Program *program, const FxNode *cause, const char *op, Var *self,
                    const Type *type) {
    FxNode *node = NEW(program->arena, FxNode);
    *node = (FxNode){.space = "aten", .op = op, .overload = "", .frame = cause->frame};
    node->reads_stale = cause->reads_stale;
    PUSH(program->arena, node->args, (Arg){.name = "self", .term = var_term(self)});
    PUSH(program->arena, node->results, var_new(program, type, SG_COMPUTED));
    return node;
}

const Arg *fx_node_arg(const FxNode *node, const char *name, size_t length) {
    EACH (arg, node->args)
        if (strncmp(arg->name, name, length) == 0 && !arg->name[length])
            return arg;
    return NULL;
}

Var *fx_node_self(const FxNode *node) {
    return node->args.count && node->args.at->term.kind == TERM_VAR ? node->args.at->term.var
                                                                    : NULL;
}

const char *fx_node_text(Arena *arena, const FxNode *node) {
    const char *target = arena_format(arena, "`%s.%s%s%s`", node->space, node->op,
                                      *node->overload ? "." : "", node->overload);
    return node->frame->parent ? arena_format(arena, "%s in module `%s`", target, node->frame->path)
                               : arena_format(arena, "%s in the root module", target);
}

bool fail_damaged(const Program *program, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *detail = arena_vformat(program->arena, format, args);
    va_end(args);
    return fail(program->diag, program->source, TAG_SYNTAX, "the exported graph is damaged: %s",
                detail);
}

bool fail_aliased(const Program *program, const char *subject) {
    fail(program->diag, program->source, TAG_UNSUPPORTED,
         "%s a tensor that was written in place through another view", subject);
    return diag_help(program->diag, HOW_TO_DECOMPOSE);
}
