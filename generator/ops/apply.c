// Applying an op: each distinct call is worked out once, and then only looked up.
#include "ops/infer.h"
#include "ops/library.h"
#include "ops/script.h"

#include <string.h>

enum { DEEPEST_DEFINITION = 64 };

typedef struct Application {
    Builder *builder;
    const OpDef *def;
    const Signature *signature;
    Value *values; // by parameter
    Tensors inputs;
    Source source;
} Application;

// Takes the first overload that the arguments fit. If none does, the error is the last one's.
static bool bind(Application *application, const Argument *args, size_t arg_count) {
    Builder *builder = application->builder;
    for (size_t errors = builder->diag->list.count;; builder->diag->list.count = errors) {
        const Signature *signature = library_signature(builder, application->def);
        if (!signature)
            return false;
        application->signature = signature;
        application->values = NEW_ARRAY(builder->graph->arena, Value, signature->params.count);
        if (signature_bind(builder, signature, application->def->name, args, arg_count,
                           application->source, application->values))
            return true;
        application->def = signature->fallback;
        if (!application->def)
            return false;
    }
}

// Valid until the next op is applied.
static const Text *call_key(const Application *application) {
    Text *key = &application->builder->library->key;
    key->count = 0;
    text_bytes(key, (const char *)&application->def, sizeof application->def);
    text_char(key, (char)application->builder->default_dtype);
    for (size_t i = 0; i < application->signature->params.count; i++)
        value_add_key(key, &application->values[i]);
    return key;
}

static size_t push_tensors(Arena *arena, Tensors *tensors, const Value *value) {
    size_t count, before = tensors->count;
    const Value *elements = elements_of(value, &count);
    for (size_t i = 0; i < count; i++)
        if (elements[i].kind == VALUE_TENSOR)
            PUSH(arena, *tensors, elements[i].tensor);
    return tensors->count - before;
}

static sg_arg kernel_argument(Arena *arena, const char *name, Value value) {
    if (value.kind == VALUE_TENSOR)
        value = shape_value(arena, value.tensor->shape);
    sg_arg arg = {.name = name, .real = number_of(&value)};
    if (value.kind == VALUE_BOOL || value.kind == VALUE_INT) {
        arg.kind = value.kind == VALUE_BOOL ? SG_ARG_BOOL : SG_ARG_INT;
        arg.integer = value.integer;
    } else if (value.kind == VALUE_REAL) {
        arg.kind = SG_ARG_REAL;
    } else if (value.kind == VALUE_STRING) {
        arg.kind = SG_ARG_STRING;
        arg.string = value.string;
    } else if (value.kind == VALUE_LIST && value.list.count == 1 &&
               value.list.at->kind == VALUE_REAL) {
        arg = kernel_argument(arena, name, *value.list.at);
    } else if (value.kind == VALUE_LIST) {
        int64_t *integers = NEW_ARRAY(arena, int64_t, value.list.count);
        for (size_t i = 0; i < value.list.count; i++) {
            if (value.list.at[i].kind != VALUE_INT)
                return arg;
            integers[i] = value.list.at[i].integer;
        }
        arg = (sg_arg){name, SG_ARG_INTS, (int)value.list.count, .integers = integers};
    }
    return arg;
}

void publish(Inference *in, const char *name) {
    Call *call = &in->bound->call;
    sg_arg *args = NEW_ARRAY(in->arena, sg_arg, call->arg_count + 1);
    memcpy(args, call->args, (size_t)call->arg_count * sizeof *args);
    args[call->arg_count++] = kernel_argument(in->arena, name, *argument(in->bound, name));
    call->args = args;
}

static Bound *new_bound(const Application *application) {
    Arena *arena = application->builder->graph->arena;
    size_t count = application->signature->params.count;
    sg_arg *args = NEW_ARRAY(arena, sg_arg, count);
    Bound *bound = NEW(arena, Bound);
    bound->call = (Call){.def = application->def,
                         .op_name = application->def->name,
                         .args = args,
                         .arg_count = (int)count};
    Tensors inputs = {0};
    for (size_t i = 0; i < count; i++) {
        const Param *param = &application->signature->params.at[i];
        const Value *value = &application->values[i];
        int first = (int)inputs.count;
        int tensors = param_is_input(param) ? (int)push_tensors(arena, &inputs, value) : 0;
        args[i] = tensors ? (sg_arg){param->name, SG_ARG_TENSORS, tensors, .integer = first}
                          : kernel_argument(arena, param->name, *value);
        PUSH(arena, bound->values,
             (Named){param->name, *value, tensors ? first : -1,
                     param->type == PARAM_OPERAND && value_is_number(*value)});
    }
    return bound;
}

bool check_room(Builder *builder, size_t ops, Source source) {
    return builder->graph->ops.count + ops <= LARGEST_GRAPH ||
           fail(builder->diag, source, TAG_LIMIT, "the graph has more than 2 million ops");
}

Op *append_op(Builder *builder, const Call *call, Tensor *const *inputs, Source source) {
    Graph *graph = builder->graph;
    const Rule *rule = call->rule;
    Op *op = NEW(graph->arena, Op);
    *op = op_of(call, NEW_ARRAY(graph->arena, Tensor *, rule->input_count + rule->result_count));
    op->index = graph->ops.count;
    op->phase = builder->phase;
    op->source = source;
    for (int i = 0; i < rule->input_count; i++)
        op->operands[i] = inputs[i];
    for (int i = rule->input_count; i < rule->input_count + rule->result_count; i++) {
        const Port *port = &rule->ports.at[i];
        op->operands[i] = graph_add_tensor(graph, SG_COMPUTED, port->dtype, port->shape, source);
        op->operands[i]->producer = op;
    }
    PUSH(graph->arena, graph->ops, op);
    return op;
}

static bool append_call(const Application *application, const Bound *bound, Value *result) {
    Builder *builder = application->builder;
    if (!check_room(builder, 1, application->source))
        return false;
    const Rule *rule = bound->call.rule;
    const Op *op = append_op(builder, &bound->call, application->inputs.at, application->source);
    Tensor **results = op->results.at;
    *result = bound->returns_list
                  ? tensors_value(builder->graph->arena, results, rule->result_count)
                  : tensor_value(results[0]);
    return true;
}

static void remember(const Application *application, Bound *bound) {
    Library *library = application->builder->library;
    const Text *key = call_key(application);
    *map_slot(library->arena, &library->calls, key->at, key->count) = bound;
}

// A definition's own text has no place in the user's files: point at the call instead.
static void locate(const Application *application, size_t first_op, size_t first_error) {
    Builder *builder = application->builder;
    for (size_t i = first_op; i < builder->graph->ops.count; i++) {
        Op *op = builder->graph->ops.at[i];
        const Rule *rule = op->call->rule;
        op->source = application->source;
        for (int r = 0; r < rule->result_count; r++)
            op->results.at[r]->source = application->source;
    }
    for (size_t i = first_error; i < builder->diag->list.count; i++) {
        Diagnostic *error = &builder->diag->list.at[i];
        if (error->source.file || !application->source.file)
            continue;
        error->source = application->source;
        error->message =
            arena_format(builder->diag->arena, "in %s, %s", application->def->name, error->message);
    }
}

static bool reads_exactly(const Op *op, const Tensors *inputs) {
    if ((size_t)op->call->rule->input_count != inputs->count)
        return false;
    for (size_t i = 0; i < inputs->count; i++)
        if (op->operands[i] != inputs->at[i])
            return false;
    return true;
}

// Runs the op's `as`, which may leave `*result` None.
static bool delegate(const Application *application, Bound *bound, Value *result) {
    Builder *builder = application->builder;
    Graph *graph = builder->graph;
    size_t first_op = graph->ops.count, first_error = builder->diag->list.count;
    if (builder->library->depth == DEEPEST_DEFINITION)
        return fail(builder->diag, application->source, TAG_LIMIT,
                    "definitions nest more than %d deep", DEEPEST_DEFINITION);
    Locals names = names_of_call(builder, bound, application->inputs.at);
    builder->library->depth++;
    bool ok = script_run(&names, application->def->as, (const char *[]){"result"}, 1);
    builder->library->depth--;
    locate(application, first_op, first_error);
    if (!ok || !names_get(&names, "result"))
        return ok;
    *result = *names_get(&names, "result");
    Op *only = graph->ops.count == first_op + 1 ? graph->ops.at[first_op] : NULL;
    if (only && reads_exactly(only, &application->inputs)) {
        bound->same_as = bound_of(only->call);
        bound->call.rule = only->call->rule;
        bound->returns_list = result->kind == VALUE_LIST;
        only->call = &bound->call;
        remember(application, bound);
    }
    return true;
}

static bool apply_anew(const Application *application, Value *result) {
    Bound *bound = new_bound(application);
    *result = (Value){0};
    if (application->def->as.count && !delegate(application, bound, result))
        return false;
    if (result->kind != VALUE_NONE)
        return true;
    Builder *builder = application->builder;
    size_t first_op = builder->graph->ops.count, first_error = builder->diag->list.count;
    bool ok = infer_call(builder, bound, application->inputs, application->source, result);
    locate(application, first_op, first_error);
    if (!ok || result->kind != VALUE_NONE)
        return ok;
    remember(application, bound);
    return append_call(application, bound, result);
}

bool op_apply(Builder *builder, const OpDef *def, const Argument *args, size_t arg_count,
              Source source, Value *result) {
    Application application = {.builder = builder, .def = def, .source = source};
    if (!bind(&application, args, arg_count))
        return false;
    for (size_t i = 0; i < application.signature->params.count; i++)
        if (param_is_input(&application.signature->params.at[i]))
            push_tensors(builder->graph->arena, &application.inputs, &application.values[i]);
    const Text *key = call_key(&application);
    const Bound *known = map_find(&builder->library->calls, key->at, key->count);
    return known ? append_call(&application, known, result) : apply_anew(&application, result);
}

bool apply_named(Builder *builder, const char *name, const Value *values, size_t count,
                 Value *result) {
    Argument *args = NEW_ARRAY(builder->graph->arena, Argument, count);
    for (size_t i = 0; i < count; i++)
        args[i].value = values[i];
    return op_apply(builder, op_find(builder->library, name), args, count, NOWHERE, result);
}
