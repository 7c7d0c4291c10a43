#include "calls.h"

#include "ops/library.h"
#include "ops/values.h"
#include "support/load.h"
#include "transform/backward.h"

#include <criterion/criterion.h>
#include <string.h>

Strings all_examples(Arena *arena) {
    Strings all = {0};
    for (const OpFamily *const *family = op_families; *family; family++)
        EACH (def, **family) {
            Strings calls = example_calls(arena, def);
            EACH (call, calls)
                PUSH(arena, all, *call);
        }
    return all;
}

Builder new_builder(Arena *arena) {
    Diag *diag = NEW(arena, Diag);
    diag->arena = arena;
    Builder builder = {graph_new(arena), diag, library_new(arena), .default_dtype = SG_F32};
    return builder;
}

Job *job_on(Graph *graph, sg_mesh mesh) {
    Job *job = job_new(graph->arena);
    job->name = "example";
    job->graph = graph;
    job->target->mesh = mesh;
    return job;
}

Example applied(Builder *builder, const char *call) {
    Example example;
    if (!example_apply(builder, call, &example))
        cr_assert_fail("%s: %s", call, diag_text(builder->diag));
    return example;
}

static void name_tensors(Graph *graph) {
    EACH (tensor, graph->tensors) {
        (*tensor)->name = arena_format(graph->arena, "t%zu", (*tensor)->index);
        (*tensor)->scope = scope_at(&graph->scopes, (*tensor)->name);
        *map_name_slot(graph->arena, &graph->names, (*tensor)->name) = *tensor;
    }
}

void deliver_results(Graph *graph, const Example *example) {
    name_tensors(graph);
    EACH (result, example->results)
        PUSH(graph->arena, graph->outputs, (Output){(*result)->name, *result});
}

// The sum of every floating-point result times weights of its own; NULL if there is none.
static Tensor *weighted_loss(Builder *builder, const Example *example) {
    Value loss = {0}, term;
    EACH (result, example->results) {
        if (!is_inexact((*result)->dtype))
            continue;
        sg_dtype dtype = sg_dtype_is_complex((*result)->dtype) ? SG_C64 : SG_F32;
        Tensor *weights =
            graph_add_tensor(builder->graph, SG_INPUT, dtype, (*result)->shape, NOWHERE);
        cr_assert(APPLY(builder, &term, "mul", tensor_value(*result), tensor_value(weights)) &&
                  (dtype == SG_F32 || APPLY(builder, &term, "real", term)) &&
                  APPLY(builder, &term, "sum", term) &&
                  APPLY(builder, &loss, "add", term, loss.kind ? loss : int_value(0)));
    }
    return loss.tensor;
}

bool add_training(Builder *builder, const Example *example, Training *training) {
    *training = (Training){0};
    if (!strstr(example->call, "_backward"))
        training->loss = weighted_loss(builder, example);
    EACH (input, example->inputs)
        if (training->loss && is_inexact((*input)->dtype))
            PUSH(builder->graph->arena, training->wrt, *input);
    deliver_results(builder->graph, example);
    return !training->wrt.count ||
           add_backward(builder, training->loss, training->wrt, NULL, false, NOWHERE);
}
