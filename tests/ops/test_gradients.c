// Every example's gradients, against central differences.
#include "calls.h"
#include "support/fixture.h"
#include "support/load.h"
#include "verify/element.h"
#include "verify/unsharded.h"

#include <math.h>
#include <string.h>

ARENA_SUITE(gradients);

static Trial first_run(Builder *builder, const char *call) {
    Graph *graph = builder->graph;
    Plan *plan = NEW(graph->arena, Plan);
    plan->graph = graph;
    plan->tensors = graph->tensors;
    Trial trial = {graph->arena, plan, .interpreter = interpreter_new(graph->arena)};
    trial_allocate(&trial);
    if (!unsharded_run(&trial, domains_find(graph->arena, graph), builder->diag))
        cr_assert_fail("%s: %s", call, diag_text(builder->diag));
    EACH (tensor, graph->tensors)
        trial_whole(&trial, *tensor)->supplied = true;
    return trial;
}

static double direction_at(int64_t element) {
    return random_fraction(7, (uint64_t)element) - 0.5;
}

// Moves the input by `distance` along the direction, and runs again.
static double loss_after(Trial *trial, const Tensor *input, double distance, const Tensor *loss) {
    const sg_operand *value = &trial_whole(trial, input)->value;
    Diag diag = {.arena = trial->arena};
    for (int64_t i = 0; i < element_count(value); i++)
        element_set_real(value, i, element_real(value, i) + distance * direction_at(i));
    cr_assert(unsharded_run(trial, domains_find(trial->arena, trial->plan->graph), &diag));
    return element_real(&trial_whole(trial, loss)->value, 0);
}

static void check_input(Trial *trial, const char *call, const Tensor *input, const Tensor *loss) {
    const double step = 1e-6;
    cr_assert(input->gradient->shape == input->shape && input->gradient->dtype == input->dtype,
              "%s", call);
    double ahead = loss_after(trial, input, step, loss);
    double behind = loss_after(trial, input, -2 * step, loss);
    loss_after(trial, input, step, loss);
    const sg_operand *gradient = &trial_whole(trial, input->gradient)->value;
    double slope = 0, measured = (ahead - behind) / (2 * step);
    for (int64_t i = 0; i < element_count(gradient); i++)
        slope += element_real(gradient, i) * direction_at(i);
    cr_expect(fabs(slope - measured) <= 1e-6 * (1 + fabs(measured)),
              "%s: the gradient of input %zu gives %.9g, and differences %.9g", call, input->index,
              slope, measured);
}

// Returns the number of inputs checked.
static size_t check_call(Arena *scratch, const char *call) {
    Builder builder = new_builder(scratch);
    Example example = applied(&builder, call);
    Training training;
    if (!add_training(&builder, &example, &training))
        cr_assert_fail("%s: %s", call, diag_text(builder.diag));
    if (!training.wrt.count)
        return 0;
    Trial trial = first_run(&builder, call);
    EACH (input, training.wrt)
        check_input(&trial, call, *input, training.loss);
    return training.wrt.count;
}

// These give less than the true slope, by definition.
static bool withholds_gradient(const char *call) {
    return strstr(call, "detach(") || strstr(call, "padding_idx=") || strstr(call, "by_freq=") ||
           strstr(call, "_polynomial_") || strstr(call, "straight_through(");
}

Test(gradients, each_matches_differences) {
    Strings calls = all_examples(arena);
    size_t checked = 0;
    EACH (call, calls) {
        if (withholds_gradient(*call))
            continue;
        Arena *scratch = arena_new();
        checked += check_call(scratch, *call);
        arena_free(scratch);
    }
    cr_assert_gt(checked, calls.count / 2);
}

Test(gradients, hold_at_the_edges) {
    static const char *const calls[] = {
        "prod(f5x4 * b5x4, 1)",
        "cumprod(f5x4 * b5x4, 1)",
        "norm(f5x4 * b5x4, 3, 0)",
        "(f5x4 * b5x4) ** 0",
        "pad(f5x6, [0, 0, -1, -3])",
        "scatter_reduce(f5x4 * b5x4, 1, long(b5x4), f5x4 * b5x4, 'prod')",
        "scatter_reduce(f5x4, 1, i5x3, f5x4 * b5x4, 'prod', include_self=false)",
        "scatter(f5x4 * b5x4, 1, i5x3, 2, reduce='multiply')",
        "logcumsumexp(f5x4 * 1000, 1)",
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        cr_assert_gt(check_call(arena, calls[i]), 0);
}
