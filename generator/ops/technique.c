#include "ops/technique.h"

#include "base/words.h"
#include "ops/infer.h"
#include "ops/library.h"
#include "ops/promote.h"
#include "ops/script.h"
#include "ops/values.h"
#include "syntax/expr.h"

#include <stdlib.h>
#include <string.h>

// A loop is written out in the plan, so a ring has at most so many ranks.
enum { LONGEST_RING = 128 };

// The factors of the dimensions in `input dim` or `key -2`, one bit each.
static uint64_t factors_named(const Inference *in, const char *text, bool may_be_free) {
    Strings words = split_text(in->arena, text, ' ');
    int port = port_of(in->bound, words.at[0]), rank = port < 0 ? 0 : rank_of(in, port);
    Value number = int_value(strtol(words.at[1], NULL, 10));
    size_t count;
    const Value *dims =
        elements_of(is_name(words.at[1]) ? argument(in->bound, words.at[1]) : &number, &count);
    uint64_t factors = 0;
    for (size_t i = 0; rank && i < count && dims[i].kind == VALUE_INT; i++) {
        const RuleDim *dim = &in->rule->ports.at[port].dims[(dims[i].integer + rank) % rank];
        if (dim->count == 1 && dim->factors[0] < 64 &&
            (may_be_free || factor_at(in, dim->factors[0])->kind == FACTOR_WHOLE))
            factors |= UINT64_C(1) << dim->factors[0];
    }
    return factors;
}

// Ties that dimension, counted from the end, of each operand that has the same factor there.
static bool tie_dims(Inference *in, Technique *technique, const char *text) {
    uint64_t tied = factors_named(in, text, false);
    long back = strtol(strchr(text, ' '), NULL, 10);
    for (int port = 0; tied && port < (int)in->rule->ports.count; port++) {
        int dim = rank_of(in, port) + (int)back;
        const RuleDim *dims = in->rule->ports.at[port].dims;
        if (dim >= 0 && dims[dim].count == 1 && dims[dim].factors[0] == __builtin_ctzll(tied))
            PUSH(in->arena, technique->tied,
                 (TiedDim){port, dim, __builtin_ctzll(technique->factors), .halo = NULL});
    }
    return tied;
}

void add_listed_techniques(Inference *in) {
    EACH (def, in->bound->def->techniques) {
        Technique technique = {.factors =
                                   def->splits ? factors_named(in, def->splits, def->ties) : 0,
                               .reduction = def->partial,
                               .is_ordered = def->ordered,
                               .is_lean = def->lean,
                               .least = def->least ? int_argument(in->bound, def->least) : 0,
                               .def = def,
                               .bound = in->bound};
        if ((def->splits && !technique.factors) ||
            (def->unless && flag_argument(in->bound, def->unless)) ||
            (def->ties && !tie_dims(in, &technique, def->ties)))
            continue;
        PUSH(in->arena, in->rule->techniques, technique);
    }
}

Technique *split_in_kernel(Inference *in, int factor) {
    if (factor >= 64)
        return NULL;
    if (!in->rule->techniques.count)
        PUSH(in->arena, in->rule->techniques, (Technique){.reduction = SG_SUM});
    in->rule->techniques.at->factors |= UINT64_C(1) << factor;
    return in->rule->techniques.at;
}

void add_halo(Inference *in, int factor, int port, int dim, sg_halo halo) {
    const RuleDim *own = &in->rule->ports.at[port].dims[dim];
    Size size = own->count ? factor_size(in, own->factors[0]) : size_of(in, port, dim);
    Size places = size_mul(factor_size(in, factor), fixed_size(halo.stride));
    size = size_mul(size, fixed_size(halo.divisor));
    if (places.value == INT64_MAX || size.value == INT64_MAX || size_sub(places, size).varies)
        return;
    halo.extra = size_sub(places, size).value;
    halo.adds = port >= in->rule->input_count;
    Technique *technique = split_in_kernel(in, factor);
    if (technique)
        PUSH(in->arena, technique->tied,
             (TiedDim){port, dim, factor, .halo = arena_copy(in->arena, &halo, sizeof halo)});
}

// A tensor goes by the first variable that holds it, or else by its op.
static void name_tensors(const Locals *locals, const Body *body) {
    EACH (variable, locals->variables)
        if (variable->value.kind == VALUE_TENSOR && !variable->value.tensor->name)
            variable->value.tensor->name = variable->name;
    EACH (op, body->ops)
        EACH (result, (*op)->results)
            (*result)->name = (*result)->name ? (*result)->name : (*op)->call->op_name;
}

static void drop_unused(Arena *arena, Body *body) {
    bool *is_used = NEW_ARRAY(arena, bool, body->tensor_count);
    EACH (result, body->results)
        is_used[body_slot(body, *result)] = true;
    size_t first = body->ops.count;
    for (size_t i = first; i--;) {
        Op *op = body->ops.at[i];
        bool is_needed = false;
        EACH (result, op->results)
            is_needed |= is_used[body_slot(body, *result)];
        if (!is_needed)
            continue;
        EACH (input, op->inputs)
            is_used[body_slot(body, *input)] = true;
        body->ops.at[--first] = op;
    }
    body->ops.at += first;
    body->ops.capacity = body->ops.count -= first;
}

const Body *technique_trace(Graph *graph, const Technique *technique, int ways) {
    const Rule *rule = technique->bound->rule;
    Arena *arena = graph->arena;
    if (technique->is_lean && ways > LONGEST_RING)
        return NULL;
    Builder builder = {graph, &(Diag){.arena = arena}, library_new(arena), .default_dtype = SG_F32};
    builder.library->ways = ways;
    Body *body = body_begin(&builder);
    for (int port = 0; port < rule->input_count; port++)
        body_add_input(&builder, body, rule->ports.at[port].dtype, rule->ports.at[port].shape);
    Locals locals = locals_of_call(&builder, technique->bound, body->inputs.at);
    sg_dtype dtype = rule->ports.at[rule->input_count].dtype;
    sg_dtype wide = sg_dtype_is_float(dtype) ? wide_dtype(dtype) : dtype;
    locals_set(&locals, "ways", int_value(ways));
    locals_set(&locals, "narrow", string_value(sg_dtype_name(dtype)));
    locals_set(&locals, "wide", string_value(sg_dtype_name(wide)));
    body->results.count = (size_t)rule->result_count;
    if (script_run_all(&locals, technique->def->steps, ways - 1))
        body->results.at = tensors_named(&locals, "result", body->results.count);
    // Model code takes kernels until the first result is made, so all are named at the end, by
    // views.
    for (size_t r = 0; body->results.at && body->results.count > 1 && r < body->results.count;
         r++) {
        Value view = tensor_value(body->results.at[r]);
        APPLY(&builder, &view, "identity", view);
        body->results.at[r] = view.tensor;
    }
    body_end(&builder, body);
    if (!body->results.at)
        return NULL;
    name_tensors(&locals, body);
    drop_unused(arena, body);
    return body;
}
