#include "ops/interpret.h"

#include "ops/body.h"
#include "ops/script.h"

#include <string.h>

enum { MOST_ARGUMENTS = 8 };

static void run_unary(Work *work) {
    double (*unary)(double) = work->bound->call.def->unary;
    for (int64_t i = 0; i < work->out->numel; i++)
        work->out->at[i] = is_gap(work, work->in->at[i]) ? NAN : unary(work->in->at[i]);
}

static void run_formula(Work *work) {
    const Bound *bound = work->bound;
    int count = (int)min_of(bound->call.arg_count, MOST_ARGUMENTS);
    double x[MOST_ARGUMENTS];
    for (int i = 0; i < count; i++)
        x[i] = number_of(&bound->values.at[i].value);
    EACH_ELEMENT(at, work->out) {
        bool gap = false;
        for (int i = 0; i < count; i++) {
            int port = bound->values.at[i].first_input;
            if (port < 0)
                continue;
            const Array *input = &work->in[port];
            x[i] = input->numel == work->out->numel
                       ? input->at[at.flat]
                       : *broadcast_at(input, at.index, work->out->dim_count);
            gap |= is_gap(work, x[i]);
        }
        work->out->at[at.flat] = gap ? NAN : bound->call.def->formula(x);
    }
}

// As the inputs of a custom op show it.
static int64_t bound_size(const Work *work, const RunSize *size) {
    const Rule *rule = work->bound->call.rule;
    for (int port = 0; port < rule->input_count; port++) {
        const Shape *shape = rule->ports.at[port].shape;
        for (int d = 0; d < shape->dim_count; d++)
            if (shape->varies[d] == size && shape->dims[d])
                return work->in[port].global_dims[d] / (shape->dims[d] / size->max);
    }
    return size->max;
}

// A whole tensor of the body, at the sizes that are bound.
static Array array_for(const Work *work, sg_dtype dtype, const Shape *shape) {
    int64_t dims[SG_MAX_DIMS];
    for (int d = 0; d < shape->dim_count; d++) {
        const RunSize *size = shape->varies[d];
        dims[d] = size ? shape->dims[d] / size->max * bound_size(work, size) : shape->dims[d];
    }
    return array_new(work->arena, dtype, shape->dim_count, dims);
}

static void run_op(Work *work, const Body *body, const Op *op, Array *arrays) {
    const Rule *rule = op->call->rule;
    Array *operands = NEW_ARRAY(work->arena, Array, rule->input_count + rule->result_count);
    for (int i = 0; i < rule->input_count + rule->result_count; i++) {
        const Tensor *tensor = op->operands[i];
        Array *array = &arrays[body_slot(body, tensor)];
        if (i >= rule->input_count)
            *array = array_for(work, sg_dtype_is_float(tensor->dtype) ? SG_F64 : tensor->dtype,
                               tensor->shape);
        operands[i] = *array;
    }
    Work inner = {.arena = work->arena,
                  .builder = work->builder,
                  .bound = bound_of(op->call),
                  .in = operands,
                  .out = operands + rule->input_count,
                  .input_count = rule->input_count,
                  .stage_count = 1,
                  .seed = work->seed,
                  .has_gaps = work->has_gaps,
                  .has_no_terms = work->has_no_terms};
    interpret(&inner);
    work->problem = inner.problem;
}

// Returns the body's arrays, by slot.
static const Array *run_body(Work *work, const Body *body, const Array *inputs) {
    Array *arrays = NEW_ARRAY(work->arena, Array, body->tensor_count);
    for (size_t i = 0; i < body->inputs.count; i++)
        arrays[i] = inputs[i];
    for (size_t i = 0; i < body->ops.count && !work->problem; i++)
        run_op(work, body, body->ops.at[i], arrays);
    return arrays;
}

static Shape shape_of_array(const Array *array) {
    Shape shape = {.dim_count = array->dim_count};
    memcpy(shape.dims, array->dims, sizeof shape.dims);
    return shape;
}

// The op's meaning at the shapes of its shards, up to the statistic that this stage makes. Those of
// earlier stages are known, and are not worked out again.
static const Body *trace_meaning(Work *work) {
    const Rule *rule = work->bound->call.rule;
    const Port *statistics = rule->ports.at + rule->input_count + rule->result_count;
    Body *body = body_begin(work->builder);
    for (int i = 0; i < work->input_count; i++) {
        Shape shape = shape_of_array(&work->in[i]);
        body_add_input(work->builder, body, work->in[i].dtype, &shape);
    }
    Locals names = names_of_call(work->builder, work->bound, body->inputs.at);
    names_set(&names, "count", real_value(counted_elements(work)));
    for (int stage = 0; stage < work->stage; stage++)
        names_fix(&names, statistics[stage].name,
                  tensor_value(body->inputs.at[rule->input_count + stage]));
    const char *wanted =
        work->stage < work->stage_count - 1 ? statistics[work->stage].name : "result";
    bool ok = script_run(&names, work->bound->call.def->decomposition, &wanted, 1);
    body_end(work->builder, body);
    if (!ok)
        return NULL;
    size_t count;
    const Value *results = elements_of(names_get(&names, wanted), &count);
    for (size_t i = 0; i < count; i++)
        PUSH(work->arena, body->results, results[i].tensor);
    return body;
}

static void run_meaning(Work *work) {
    const Body *body = trace_meaning(work);
    if (!body) {
        work->problem = "its shards do not fit together";
        return;
    }
    const Array *arrays = run_body(work, body, work->in);
    for (size_t i = 0; i < body->results.count && !work->problem; i++) {
        Work copy = {.in = &arrays[body_slot(body, body->results.at[i])], .out = &work->out[i]};
        kernel_copy(&copy);
        work->problem = copy.problem;
    }
}

static double *element_of_whole(const Array *whole, const Array *shard, const Cursor *at) {
    int64_t index[SG_MAX_DIMS];
    for (int d = 0; d < shard->dim_count; d++)
        index[d] = global_position(shard, d, at->index[d]);
    return element_at(whole, index);
}

// What a result holds where the rank has nothing to give it.
static double value_of_gaps(const Rule *rule) {
    EACH (factor, rule->factors)
        if (factor->kind == FACTOR_REDUCED)
            return reduction_identity(factor->reduction);
    return NAN;
}

static bool lacks_terms(const Rule *rule, int port, const Array *shard) {
    for (int d = 0; d < shard->dim_count; d++) {
        const RuleDim *dim = &rule->ports.at[port].dims[d];
        if (!shard->dims[d] && dim->count &&
            rule->factors.at[dim->factors[0]].kind == FACTOR_REDUCED)
            return true;
    }
    return false;
}

// A custom op's `ops` name global sizes, so they run at those, with gaps around the shards.
static void run_custom(Work *work) {
    const Body *body = work->bound->body;
    Array *inputs = NEW_ARRAY(work->arena, Array, body->inputs.count);
    Work inner = *work;
    for (size_t i = 0; i < body->inputs.count; i++) {
        const Array *shard = &work->in[i];
        inputs[i] = array_for(work, shard->dtype, body->inputs.at[i]->shape);
        inner.has_no_terms |= lacks_terms(work->bound->call.rule, (int)i, shard);
        array_fill(&inputs[i], NAN);
        inner.has_gaps |= shard->numel < inputs[i].numel;
        EACH_ELEMENT(at, shard)
        *element_of_whole(&inputs[i], shard, &at) = shard->at[at.flat];
    }
    const Array *arrays = run_body(&inner, body, inputs);
    double filler = work->has_gaps ? NAN : value_of_gaps(work->bound->call.rule);
    work->problem = inner.problem;
    for (size_t i = 0; i < body->results.count && !work->problem; i++)
        EACH_ELEMENT(at, &work->out[i]) {
            const Array *whole = &arrays[body_slot(body, body->results.at[i])];
            double x = *element_of_whole(whole, &work->out[i], &at);
            work->out[i].at[at.flat] = is_gap(&inner, x) ? filler : x;
        }
}

void interpret(Work *work) {
    const OpDef *def = work->bound->call.def;
    int count = work->stage == work->stage_count - 1 ? work->bound->call.rule->result_count : 1;
    bool empty = true;
    for (int i = 0; i < count; i++)
        empty &= work->out[i].numel == 0;
    if (empty)
        return;
    if (def->kernel)
        def->kernel(work);
    else if (def->unary)
        run_unary(work);
    else if (def->formula)
        run_formula(work);
    else if (def->decomposition.count)
        run_meaning(work);
    else if (work->bound->body)
        run_custom(work);
    else
        work->problem = "a custom op has no `ops`";
    for (int i = 0; i < count; i++)
        array_narrow(&work->out[i]);
}
