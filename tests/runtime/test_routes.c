// The planner's routes, carried out.
#include "layout/overlap.h"
#include "shard/route.h"
#include "shardgen/threads.h"
#include "suite/suite.h"

#include <criterion/criterion.h>
#include <string.h>

static const Layout *random_end(Sample *sample, Random *random, Job *job, const Shape *shape,
                                sg_reduction reduction) {
    for (;;) {
        sg_placement placements[SG_MAX_AXES];
        int parts_before = sample->part_count;
        sample_layout(sample, random, reduction, placements);
        if (random_between(random, 0, 1))
            sample_place(sample, random, placements);
        const Layout *layout = layout_of(&job->target->layouts, shape, placements, NULL);
        sample->holder_count = 0;
        sample->part_count = parts_before;
        if (layout)
            return layout;
    }
}

// Returns the price of a route that is one even exchange out of an `On`, or else 0.
static int64_t route_sample(Sample *sample, Arena *arena, uint64_t seed, int rank_count) {
    Random random = {seed};
    sample_begin(sample, &random, rank_count);
    Job *job = job_new(arena);
    job->target->mesh = sample->plan.mesh;
    job->target->hardware.links[0].bandwidth /= 8;
    Shape typed = {.dim_count = sample->shape.dim_count};
    if (sample->size.max) {
        RunSize size = {"B", sample->size.max, sample->size.multiple_of, .min = sample->size.min};
        typed.varies[0] =
            size_mul(run_size_add(&job->graph->run_sizes, size), fixed_size(sample->term.factor))
                .varies;
    }
    memcpy(typed.dims, sample->shape.dims, sizeof typed.dims);
    const Shape *shape = shape_intern(arena, &job->graph->shapes, &typed);

    // An integer cannot hold an average as a sum.
    sg_reduction kinds[] = {sample_reduction(sample, &random), sample_reduction(sample, &random)};
    for (int end = 0; end < 2; end++)
        kinds[end] = kinds[end] == SG_AVG && sample->dtype > SG_F32 ? SG_SUM : kinds[end];
    const Layout *from = random_end(sample, &random, job, shape, kinds[0]);
    const Layout *to = random_end(sample, &random, job, shape, kinds[1]);
    Route route;
    route_find(&job->target->layouts, seed % 2 ? &job->target->hardware : NULL, sample->dtype, from,
               to, &route);
    memcpy(sample->layouts[0], from->at, sizeof from->at);
    EACH (move, route)
        sample_add(sample, (sg_move_kind)move->kind, move->group, move->to->at);
    sample_finish(sample);
    bool is_even = !sample->size.max && !layout_inexact_axes(from) && !layout_inexact_axes(to);
    for (int axis = 0; axis < from->mesh->axis_count;
         axis++) // several holders may scatter unevenly
        is_even &= !from->at[axis].holders || !to->at[axis].pieces || from->at[axis].holders[1] < 0;
    return route.count == 1 && !to->partial && is_even && layout_sent_axes(from, to) ? route.bytes
                                                                                     : 0;
}

static int run_routes(const sg_transport *transport, void *count) {
    int failures = 0;
    for (int seed = 0; seed < *(int *)count; seed++) {
        Sample sample;
        Arena *arena = arena_new();
        Variant variant = {.is_plain = seed % 5 == 0,
                           .most_sent =
                               route_sample(&sample, arena, (uint64_t)seed, transport->size)};
        variant.scratch_limit = seed % 3 || transport->size > 12 ? 0 : small_rounds(transport);
        failures += CHECK(!check_samples(&(Harness){.transport = transport}, &sample, 1, variant),
                          "seed %d", seed);
        arena_free(arena);
    }
    return failures;
}

Test(routes, deliver_every_element) {
    static const int sizes[] = {4, 6, 8, 12, 18};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        cr_assert_eq(sg_threads_run(sizes[i], run_routes, &(int){1800 / sizes[i]}), 0);
}
