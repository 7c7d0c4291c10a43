// The reference interpreter. A primitive runs its C kernel. Any other op is traced: its
// decomposition is applied to tensors with the shapes of this rank's shards, and the ops that this
// gives are interpreted in turn. Ranks and layers mostly have the same shapes, so each trace is
// made once.
//
// A staged op is traced for each stage, as far as that stage's statistic. For softmax,
//
//     max = amax(input, dim, true)    stage 0 runs this line
//     x = input - max                 stage 1 gets the reduced `max` as an input, and runs this
//     sum = sum(exp(x), dim, true)    and this
//     result = exp(x) / sum           stage 2 gets both, and runs the second line and this
//
// A custom op's `ops` name global sizes, so they run at those, with NaN in the gaps: the elements
// that the rank does not hold. With the second half of [1, 2, 3, 4], `sum(2 * x)` sees
// [NaN, NaN, 3, 4] and gives 14. A rule that splits too much thus gives gaps or wrong numbers.
#include "ops/interpret.h"

#include "ops/body.h"
#include "ops/library.h"
#include "ops/planes.h"
#include "ops/script.h"

#include <pthread.h>
#include <string.h>

struct Interpreter {
    pthread_mutex_t lock; // a finished trace never changes, so it is run without this
    Diag diag;
    Builder builder;
    Map traces;
};

Interpreter *interpreter_new(Arena *arena) {
    Interpreter *interpreter = NEW(arena, Interpreter);
    *interpreter = (Interpreter){PTHREAD_MUTEX_INITIALIZER,
                                 {.arena = arena},
                                 .builder = {graph_new(arena), &interpreter->diag,
                                             library_new(arena), .default_dtype = SG_F64}};
    interpreter->builder.library->on_shards = true;
    return interpreter;
}

static void run_unary(KernelContext *ctx) {
    double (*unary)(double) = ctx->bound->def->unary;
    for (int64_t i = 0; i < ctx->out->numel; i++)
        ctx->out->at[i] = is_gap(ctx, ctx->in->at[i]) ? NAN : unary(ctx->in->at[i]);
}

static void run_formula(KernelContext *ctx) {
    const BoundCall *bound = ctx->bound;
    int count = (int)bound->values.count;
    double *x = NEW_ARRAY(ctx->arena, double, count);
    for (int i = 0; i < count; i++)
        x[i] = number_of(&bound->values.at[i].value);
    EACH_ELEMENT(at, ctx->out) {
        bool gap = false;
        for (int i = 0; i < count; i++) {
            int port = bound->values.at[i].first_input;
            if (port < 0)
                continue;
            const Array *input = &ctx->in[port];
            x[i] = input->numel == ctx->out->numel
                       ? input->at[at.flat]
                       : *broadcast_at(input, at.index, ctx->out->dim_count);
            gap |= is_gap(ctx, x[i]);
        }
        ctx->out->at[at.flat] = gap ? NAN : bound->def->formula(x);
    }
}

// A whole tensor of the body, at the sizes that are bound.
static Array array_for(const KernelContext *ctx, sg_dtype dtype, const Shape *shape) {
    int64_t dims[SG_MAX_DIMS];
    for (int d = 0; d < shape->dim_count; d++)
        dims[d] = size_at(size_in(shape, d), ctx->sizes);
    return array_new(ctx->arena, dtype, shape->dim_count, dims);
}

static void run_op(KernelContext *ctx, const Body *body, const Op *op, uint64_t seed,
                   Array *arrays) {
    Array *in = NEW_ARRAY(ctx->arena, Array, op->inputs.count);
    Array *out = NEW_ARRAY(ctx->arena, Array, op->results.count);
    for (size_t i = 0; i < op->inputs.count; i++)
        in[i] = arrays[body_slot(body, op->inputs.at[i])];
    for (size_t i = 0; i < op->results.count; i++) {
        const Tensor *result = op->results.at[i];
        out[i] = arrays[body_slot(body, result)] =
            array_for(ctx, widened(result->dtype), result->shape);
    }
    KernelContext inner = {.arena = ctx->arena,
                           .interpreter = ctx->interpreter,
                           .bound = bound_at_sizes(ctx->arena, op->call->bound, ctx->sizes),
                           .in = in,
                           .out = out,
                           .input_count = (int)op->inputs.count,
                           .stage_count = 1,
                           .seed = seed,
                           .sizes = ctx->sizes,
                           .has_gaps = ctx->has_gaps,
                           .has_no_terms = ctx->has_no_terms};
    interpret(&inner);
    ctx->error = inner.error;
}

// Returns the body's arrays, by slot.
static const Array *run_body(KernelContext *ctx, const Body *body, const Array *inputs) {
    Array *arrays = NEW_ARRAY(ctx->arena, Array, body->tensor_count);
    for (size_t i = 0; i < body->inputs.count; i++)
        arrays[i] = inputs[i];
    uint64_t seed = ctx->seed;
    for (size_t i = 0; i < body->ops.count && !ctx->error; i++) {
        run_op(ctx, body, body->ops.at[i], seed, arrays);
        // The random ops of a custom op draw apart, as those of a plan do.
        if (body == ctx->bound->body && op_is_random(body->ops.at[i]))
            seed = hash_bytes((uint64_t[]){ctx->seed, i}, sizeof(uint64_t[2]));
    }
    return arrays;
}

// NULL after an error.
static const Body *trace_decomposition(const KernelContext *ctx, double count) {
    Builder *builder = &ctx->interpreter->builder;
    const Rule *rule = ctx->bound->rule;
    const Port *statistics = rule->ports.at + rule->input_count + rule->result_count;
    Body *body = body_begin(builder);
    for (const Array *input = ctx->in; input < ctx->in + ctx->input_count; input++) {
        Shape shape = {.dim_count = input->dim_count};
        memcpy(shape.dims, input->dims, sizeof shape.dims);
        body_add_input(builder, body, input->dtype, &shape);
    }
    Locals locals = locals_of_call(builder, ctx->bound, body->inputs.at);
    locals_set(&locals, "count", real_value(count));
    for (int stage = 0; stage < ctx->stage; stage++)
        locals_fix(&locals, statistics[stage].name,
                   tensor_value(body->inputs.at[rule->input_count + stage]));
    bool is_last = ctx->stage == ctx->stage_count - 1;
    body->results.count = is_last ? (size_t)rule->result_count : 1;
    body->results.at = decomposition_run(&locals, is_last ? "result" : statistics[ctx->stage].name,
                                         body->results.count);
    body_end(builder, body);
    return body->results.at ? body : NULL;
}

// A bound call may be a copy with other numbers, so its rule and those numbers stand for it.
static const Body *find_trace(KernelContext *ctx) {
    Interpreter *interpreter = ctx->interpreter;
    double count = counted_elements(ctx);
    Text key = {.arena = ctx->arena};
    text_bytes(&key, (const char *)&ctx->bound->rule, sizeof ctx->bound->rule);
    text_bytes(&key, (const char *)(double[]){count, ctx->stage, ctx->stage_count},
               sizeof(double[3]));
    EACH (named, ctx->bound->values)
        if (named->first_input < 0)
            value_add_key(&key, &named->value);
    for (const Array *input = ctx->in; input < ctx->in + ctx->input_count; input++)
        text_bytes(&key, (const char *)input->dims, sizeof input->dims);

    pthread_mutex_lock(&interpreter->lock);
    Diag *diag = &interpreter->diag;
    const Body **known =
        (const Body **)map_slot(diag->arena, &interpreter->traces, key.at, key.count);
    const Body *body = *known ? *known : (*known = trace_decomposition(ctx, count));
    if (!body) {
        const Diagnostic *error = &diag->list.at[--diag->list.count];
        ctx->error = arena_format(diag->arena, "its shards do not fit together: %s (%s)",
                                  error->message, error->remarks.at[error->remarks.count - 1]);
    }
    pthread_mutex_unlock(&interpreter->lock);
    return body;
}

static void run_decomposition(KernelContext *ctx) {
    const Body *body = find_trace(ctx);
    if (!body)
        return;
    const Array *arrays = run_body(ctx, body, ctx->in);
    for (size_t i = 0; i < body->results.count && !ctx->error; i++) {
        KernelContext copy = {.in = &arrays[body_slot(body, body->results.at[i])],
                              .out = &ctx->out[i]};
        kernel_copy(&copy);
        ctx->error = copy.error;
    }
}

static int64_t place_in_whole(const Array *whole, const Array *shard, const Cursor *at) {
    int64_t index[SG_MAX_DIMS];
    for (int d = 0; d < shard->dim_count; d++)
        index[d] = global_position(shard, d, at->index[d]);
    return element_at(whole, index) - whole->at;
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

static void run_custom(KernelContext *ctx) {
    const Body *body = ctx->bound->body;
    Array *inputs = NEW_ARRAY(ctx->arena, Array, body->inputs.count);
    KernelContext inner = *ctx;
    for (size_t i = 0; i < body->inputs.count; i++) {
        const Array *shard = &ctx->in[i];
        inputs[i] = array_for(ctx, shard->dtype, body->inputs.at[i]->shape);
        inner.has_no_terms |= lacks_terms(ctx->bound->rule, (int)i, shard);
        array_fill(&inputs[i], NAN);
        if (shard->imaginary)
            memcpy(inputs[i].imaginary, inputs[i].at, (size_t)inputs[i].numel * sizeof(double));
        inner.has_gaps |= shard->numel < inputs[i].numel;
        EACH_ELEMENT(at, shard) {
            int64_t place = place_in_whole(&inputs[i], shard, &at);
            inputs[i].at[place] = shard->at[at.flat];
            if (shard->imaginary)
                inputs[i].imaginary[place] = shard->imaginary[at.flat];
        }
    }
    const Array *arrays = run_body(&inner, body, inputs);
    double filler = ctx->has_gaps ? NAN : value_of_gaps(ctx->bound->rule);
    ctx->error = inner.error;
    for (size_t i = 0; i < body->results.count && !ctx->error; i++)
        EACH_ELEMENT(at, &ctx->out[i]) {
            const Array *whole = &arrays[body_slot(body, body->results.at[i])];
            int64_t place = place_in_whole(whole, &ctx->out[i], &at);
            bool gap = is_gap(&inner, whole->at[place]);
            ctx->out[i].at[at.flat] = gap ? filler : whole->at[place];
            if (whole->imaginary)
                ctx->out[i].imaginary[at.flat] = gap ? filler : whole->imaginary[place];
        }
}

static void run_definition(KernelContext *ctx) {
    const OpDef *def = ctx->bound->def;
    if (def->kernel)
        def->kernel(ctx);
    else if (def->unary)
        run_unary(ctx);
    else if (def->formula)
        run_formula(ctx);
    else if (def->decomposition.count)
        run_decomposition(ctx);
    else if (ctx->bound->body)
        run_custom(ctx);
    else
        ctx->error = "a custom op has no `ops`";
}

void interpret(KernelContext *ctx) {
    int count = ctx->stage == ctx->stage_count - 1 ? ctx->bound->rule->result_count : 1;
    bool empty = true;
    for (int i = 0; i < count; i++)
        empty &= ctx->out[i].numel == 0;
    if (empty)
        return;
    if (ctx->bound->planes)
        planes_run(ctx, run_definition);
    else
        run_definition(ctx);
    for (int i = 0; i < count; i++)
        array_narrow(&ctx->out[i]);
}
