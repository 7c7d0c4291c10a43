// Applying an op. Its arguments are bound to a signature, and with each tensor taken as its type
// and shape they are the key of a Call. A known call only appends an op. A new one runs the op's
// `as`, and if that gives no result, its `infer`. With `x` of f32 [4, 6]:
//
//     relu(x)        no `as`: a rule is inferred, and the call is remembered
//     view(x, 24)    `as` gives one op on the same input, `reshape(x, [24])`. It keeps the name and
//                    arguments of `view` and shares the rest, and that call is remembered too
//     nansum(x)      `as` gives three ops, and runs again for each use; their own calls are known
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

static const sg_formula *const *formulas_of(Arena *arena, const Value *values, size_t count) {
    const sg_formula **formulas = NULL;
    for (size_t i = 0; i < count; i++)
        if (value_varies(values[i])) {
            formulas = formulas ? formulas : NEW_ARRAY(arena, const sg_formula *, count);
            formulas[i] = &values[i].varies->table;
        }
    return formulas;
}

static sg_arg kernel_argument(Arena *arena, const char *name, Value value) {
    if (value.kind == VALUE_TENSOR)
        value = shape_value(arena, value.tensor->shape);
    sg_arg arg = {.name = name, .real = number_of(&value)};
    if (value.kind == VALUE_BOOL || value.kind == VALUE_INT) {
        arg.kind = value.kind == VALUE_BOOL ? SG_ARG_BOOL : SG_ARG_INT;
        arg.integer = value.integer;
        arg.varies = formulas_of(arena, &value, 1);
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
        arg = (sg_arg){name, SG_ARG_INTS, (int)value.list.count, .integers = integers,
                       .varies = formulas_of(arena, value.list.at, value.list.count)};
    }
    return arg;
}

void publish(Inference *in, const char *name) {
    Call *call = in->call;
    sg_arg *args = NEW_ARRAY(in->arena, sg_arg, call->arg_count + 1);
    memcpy(args, call->args, (size_t)call->arg_count * sizeof *args);
    args[call->arg_count++] = kernel_argument(in->arena, name, *argument(in->bound, name));
    call->args = args;
}

// Fills in the arguments of `call`, and returns what it is bound to.
static BoundCall *start_call(const Application *application, Call *call) {
    Arena *arena = application->builder->graph->arena;
    size_t count = application->signature->params.count;
    sg_arg *args = NEW_ARRAY(arena, sg_arg, count);
    BoundCall *bound = NEW(arena, BoundCall);
    bound->def = application->def;
    *call = (Call){.op_name = bound->def->name, .bound = bound, .args = args};
    Tensors inputs = {0};
    for (size_t i = 0; i < count; i++) {
        const Param *param = &application->signature->params.at[i];
        const Value *value = &application->values[i];
        int first = (int)inputs.count;
        int tensors = param_is_input(param) ? (int)push_tensors(arena, &inputs, value) : 0;
        if (param->type != PARAM_BAND && param->type != PARAM_HINT)
            args[call->arg_count++] =
                tensors ? (sg_arg){param->name, SG_ARG_TENSORS, tensors, .integer = first}
                        : kernel_argument(arena, param->name, *value);
        PUSH(arena, bound->values,
             (NamedValue){param->name, *value, tensors ? first : -1,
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
    for (size_t i = 0; i < op->inputs.count; i++)
        op->inputs.at[i] = inputs[i];
    const Port *port = &rule->ports.at[rule->input_count];
    EACH (result, op->results) {
        *result = graph_add_tensor(graph, SG_COMPUTED, port->dtype, port->shape, source);
        (*result)->producer = op;
        port++;
    }
    PUSH(graph->arena, graph->ops, op);
    return op;
}

static bool append_call(const Application *application, const Call *call, Value *result) {
    Builder *builder = application->builder;
    if (!check_room(builder, 1, application->source))
        return false;
    const Op *op = append_op(builder, call, application->inputs.at, application->source);
    *result = call->bound->returns_list
                  ? tensors_value(builder->graph->arena, op->results.at, (int)op->results.count)
                  : tensor_value(op->results.at[0]);
    return true;
}

static void remember(const Application *application, Call *call) {
    Library *library = application->builder->library;
    const Text *key = call_key(application);
    *map_slot(library->arena, &library->calls, key->at, key->count) = call;
}

// A definition's own text has no place in the user's files: point at the call instead.
static void point_at_call(const Application *application, size_t first_op, size_t first_error) {
    Builder *builder = application->builder;
    for (size_t i = first_op; i < builder->graph->ops.count; i++) {
        Op *op = builder->graph->ops.at[i];
        op->source = application->source;
        EACH (result, op->results)
            (*result)->source = application->source;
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

// True when the op takes just these inputs and gives just this result.
static bool is_whole_call(const Op *op, const Tensors *inputs, const Value *result) {
    size_t count;
    const Value *elements = elements_of(result, &count);
    bool same = op->inputs.count == inputs->count && op->results.count == count &&
                op->call->bound->returns_list == (result->kind == VALUE_LIST);
    for (size_t i = 0; same && i < inputs->count; i++)
        same = op->inputs.at[i] == inputs->at[i];
    for (size_t i = 0; same && i < count; i++)
        same = elements[i].kind == VALUE_TENSOR && elements[i].tensor == op->results.at[i];
    return same;
}

// Runs the op's `as`, which may leave `*result` None.
static bool expand_composite(const Application *application, Call *call, Value *result) {
    Builder *builder = application->builder;
    Graph *graph = builder->graph;
    size_t first_op = graph->ops.count, first_error = builder->diag->list.count;
    if (builder->library->depth == DEEPEST_DEFINITION)
        return fail(builder->diag, application->source, TAG_LIMIT,
                    "definitions nest more than %d deep", DEEPEST_DEFINITION);
    Locals locals = locals_of_call(builder, call->bound, application->inputs.at);
    builder->library->depth++;
    bool ok = script_run(&locals, application->def->as, (const char *[]){"result"}, 1);
    builder->library->depth--;
    point_at_call(application, first_op, first_error);
    if (!ok || !locals_get(&locals, "result"))
        return ok;
    *result = *locals_get(&locals, "result");
    Op *only = graph->ops.count == first_op + 1 ? graph->ops.at[first_op] : NULL;
    if (only && is_whole_call(only, &application->inputs, result)) {
        call->bound = only->call->bound;
        call->rule = only->call->rule;
        only->call = call;
        remember(application, call);
    }
    return true;
}

static bool apply_anew(const Application *application, Value *result) {
    Builder *builder = application->builder;
    Call *call = NEW(builder->graph->arena, Call);
    BoundCall *bound = start_call(application, call);
    *result = (Value){0};
    if (application->def->as.count && !expand_composite(application, call, result))
        return false;
    if (result->kind != VALUE_NONE)
        return true;
    size_t first_op = builder->graph->ops.count, first_error = builder->diag->list.count;
    bool ok = infer_call(builder, call, bound, application->inputs, application->source, result);
    point_at_call(application, first_op, first_error);
    if (!ok || result->kind != VALUE_NONE)
        return ok;
    remember(application, call);
    return append_call(application, call, result);
}

bool op_apply(Builder *builder, const OpDef *def, const Argument *args, size_t arg_count,
              Source source, Value *result) {
    Application application = {.builder = builder, .def = def, .source = source};
    if (!bind(&application, args, arg_count))
        return false;
    if (application.def->annotate)
        application.def->annotate(builder, application.signature, application.values);
    for (size_t i = 0; i < application.signature->params.count; i++)
        if (param_is_input(&application.signature->params.at[i]))
            push_tensors(builder->graph->arena, &application.inputs, &application.values[i]);
    const Text *key = call_key(&application);
    const Call *known = map_find(&builder->library->calls, key->at, key->count);
    return known ? append_call(&application, known, result) : apply_anew(&application, result);
}

bool apply_named(Builder *builder, const char *name, const Value *values, size_t count,
                 Value *result) {
    Argument *args = NEW_ARRAY(builder->graph->arena, Argument, count);
    for (size_t i = 0; i < count; i++)
        args[i].value = values[i];
    return op_apply(builder, op_find(builder->library, name), args, count, NOWHERE, result);
}
