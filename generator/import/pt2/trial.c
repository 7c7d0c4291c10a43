#include "import/pt2/trial.h"

#include "base/numbers.h"

#include <string.h>

static bool find_value(const Env *env, const char *name, Value *value) {
    const Value *found = map_find_name(&((const TypeCheck *)env)->values, name);
    if (found)
        *value = *found;
    return found;
}

static void set_value(TypeCheck *trial, const char *name, Value value) {
    Arena *arena = trial->builder.graph->arena;
    *map_name_slot(arena, &trial->values, name) = arena_copy(arena, &value, sizeof value);
}

TypeCheck *trial_new(const Program *program, Arena *arena, Diag *diag) {
    TypeCheck *trial = NEW(arena, TypeCheck);
    Graph *graph = graph_new(arena);
    trial->env.find = find_value;
    trial->builder = (Builder){
        .graph = graph, .diag = diag, .library = library_new(arena), .default_dtype = SG_F32};
    EACH (symbol, program->sizes.symbols) {
        if (!(*symbol)->varies)
            continue;
        RunSize *size = NEW(arena, RunSize);
        *size = (RunSize){.name = (*symbol)->name,
                          .max = (*symbol)->max,
                          .multiple_of = (*symbol)->multiple_of,
                          .index = (int)graph->run_sizes.count};
        PUSH(arena, graph->run_sizes, size);
        set_value(trial, size->name,
                  (Value){.kind = VALUE_INT, .integer = size->max, .varies = size});
    }
    return trial;
}

bool trial_knows(const TypeCheck *trial, const FxNode *step) {
    const Term *first = step->call.at;
    return first->kind == TERM_TEXT &&
           op_find(trial->builder.library, arena_string(trial->builder.graph->arena, first->text,
                                                        strcspn(first->text, "(")));
}

// At the maximum of each run-time size. False when such a size is no outermost factor.
static bool trial_shape(const TypeCheck *trial, const Type *type, Shape *shape) {
    *shape = (Shape){.dim_count = type->dim_count};
    for (int dim = 0; dim < type->dim_count; dim++) {
        const Symbol *symbol;
        if (!size_resolve(type->sizes[dim], &shape->dims[dim], &symbol))
            return false;
        if (symbol) {
            shape->dims[dim] = saturating_mul(shape->dims[dim], symbol->max);
            shape->varies[dim] =
                ((const Value *)map_find_name(&trial->values, symbol->name))->varies;
        }
    }
    return true;
}

static const Shape *interned_shape(TypeCheck *trial, const Var *var) {
    Builder *builder = &trial->builder;
    Shape shape;
    if (!trial_shape(trial, var->type, &shape)) {
        fail(builder->diag, NOWHERE, TAG_UNSUPPORTED,
             "a dimension of `%s` is not a multiple of one run-time size", var->name);
        return NULL;
    }
    if (saturating_mul(shape_numel(&shape), (int64_t)sg_dtype_size(var->type->dtype)) > 1LL << 62) {
        fail(builder->diag, NOWHERE, TAG_LIMIT, "`%s` is over the limit of 2^62 bytes", var->name);
        return NULL;
    }
    return shape_intern(builder->graph->arena, &builder->graph->shapes, &shape);
}

bool trial_declare(TypeCheck *trial, const Var *var) {
    const Shape *shape = interned_shape(trial, var);
    if (!shape)
        return false;
    Tensor *tensor =
        graph_add_tensor(trial->builder.graph, SG_INPUT, var->type->dtype, shape, NOWHERE);
    tensor->name = var->name;
    set_value(trial, var->name, (Value){.kind = VALUE_TENSOR, .tensor = tensor});
    return true;
}

bool trial_eval(TypeCheck *trial, const char *call, Value *value) {
    Builder *builder = &trial->builder;
    const Expr *expr = parse_expression(builder->graph->arena, builder->diag, call, NOWHERE);
    return expr && eval(builder, &trial->env, expr, value);
}

bool trial_compare(TypeCheck *trial, const FxNode *step, Value value) {
    Diag *diag = trial->builder.diag;
    const Value *results = value.kind == VALUE_LIST ? value.list.at : &value;
    size_t count = value.kind == VALUE_LIST ? value.list.count : 1;
    if (count != step->computed || results->kind != VALUE_TENSOR)
        return fail(diag, NOWHERE, TAG_SHAPE, "%s has %zu results in the export, but not here",
                    fx_node_text(diag->arena, step), step->computed);
    for (size_t i = 0; i < count; i++) {
        const Var *var = step->results.at[i];
        const Tensor *ours = results[i].tensor;
        const Shape *shape = interned_shape(trial, var);
        if (!shape)
            return false;
        if (ours->shape != shape || ours->dtype != var->type->dtype)
            return fail(diag, NOWHERE, TAG_SHAPE, "%s gives %s %s in the export, but %s %s here",
                        fx_node_text(diag->arena, step), sg_dtype_name(var->type->dtype),
                        shape_text(diag->arena, shape), sg_dtype_name(ours->dtype),
                        shape_text(diag->arena, ours->shape));
    }
    return true;
}
