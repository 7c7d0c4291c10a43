#include "ops/body.h"

#include "ops/library.h"

Body *body_begin(Builder *builder) {
    Body *body = NEW(builder->graph->arena, Body);
    body->first_tensor = builder->graph->tensors.count;
    body->first_op = builder->graph->ops.count;
    return body;
}

Tensor *body_add_input(Builder *builder, Body *body, sg_dtype dtype, const Shape *shape) {
    Tensor *input = graph_add_tensor(builder->graph, SG_INPUT, dtype, shape, NOWHERE);
    PUSH(builder->graph->arena, body->inputs, input);
    return input;
}

void body_end(Builder *builder, Body *body) {
    Graph *graph = builder->graph;
    for (size_t i = body->first_op; i < graph->ops.count; i++)
        PUSH(graph->arena, body->ops, graph->ops.at[i]);
    body->tensor_count = graph->tensors.count - body->first_tensor;
    graph->ops.count = body->first_op;
    graph->tensors.count = body->first_tensor;
}

Tensor **body_replay(Builder *builder, const Body *body, Tensor *const *inputs, Source source) {
    if (!check_room(builder, body->ops.count, source))
        return NULL;
    Arena *arena = builder->graph->arena;
    Tensor **copies = NEW_ARRAY(arena, Tensor *, body->tensor_count);
    for (size_t i = 0; i < body->inputs.count; i++)
        copies[i] = inputs[i];
    EACH (op, body->ops) {
        Tensor **read = NEW_ARRAY(arena, Tensor *, (*op)->inputs.count);
        for (size_t i = 0; i < (*op)->inputs.count; i++)
            read[i] = copies[body_slot(body, (*op)->inputs.at[i])];
        const Op *copy = append_op(builder, (*op)->call, read, source);
        for (size_t i = 0; i < copy->results.count; i++)
            copies[body_slot(body, (*op)->results.at[i])] = copy->results.at[i];
    }
    Tensor **results = NEW_ARRAY(arena, Tensor *, body->results.count);
    for (size_t i = 0; i < body->results.count; i++)
        results[i] = body->results.at[i] ? copies[body_slot(body, body->results.at[i])] : NULL;
    return results;
}
