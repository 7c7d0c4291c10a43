#include "ops/example.h"

#include "base/words.h"
#include "ops/eval.h"
#include "ops/values.h"

#include <stdlib.h>
#include <string.h>

typedef struct ExampleScope {
    Env env;
    Graph *graph;
    Example *example;
} ExampleScope;

static bool make_input(const Env *env, const char *name, Value *value) {
    const ExampleScope *own = (const ExampleScope *)env;
    if (!strchr("fpibz", *name) || name[1 + strspn(name + 1, "0123456789x")])
        return false;
    Shape shape = {0};
    for (char *at = (char *)name + 1; *at && shape.dim_count < SG_MAX_DIMS; at += *at == 'x')
        shape.dims[shape.dim_count++] = strtoll(at, &at, 10);
    EACH (size, own->graph->run_sizes)
        for (int d = 0; d < shape.dim_count; d++)
            if (shape.dims[d] == (*size)->max)
                shape_set(&shape, d, run_size_value(&own->graph->run_sizes, (*size)->index));
    sg_dtype dtype = *name == 'i'   ? SG_I64
                     : *name == 'b' ? SG_BOOL
                     : *name == 'z' ? SG_C64
                                    : SG_F32;
    Tensor *input = graph_add_tensor(own->graph, SG_INPUT, dtype, &shape, NOWHERE);
    input->name = name;
    input->has_range = *name == 'p';
    input->range[0] = 0.25, input->range[1] = 2;
    PUSH(own->graph->arena, own->example->inputs, input);
    *value = tensor_value(input);
    return true;
}

Strings example_calls(Arena *arena, const OpDef *def) {
    Strings calls = {0};
    EACH (arguments, def->examples)
        PUSH(arena, calls, arena_format(arena, "%s(%s)", def->name, *arguments));
    return calls;
}

bool example_apply(Builder *builder, const char *call, Example *example) {
    Arena *arena = builder->graph->arena;
    *example = (Example){.call = call};
    ExampleScope env = {{.find = make_input}, builder->graph, example};
    Expr *expr = parse_expression(arena, builder->diag, call, NOWHERE);
    Value value;
    if (!expr || !eval(builder, &env.env, expr, &value))
        return false;
    size_t count;
    const Value *results = elements_of(&value, &count);
    for (size_t i = 0; i < count; i++)
        PUSH(arena, example->results, results[i].tensor);
    return true;
}
