// The scratch memory that the planner counts, against what each rank finds that it needs.
#include "move.h"
#include "shardgen/threads.h"
#include "suite/model.h"
#include "suite/suite.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { MIB = 1 << 20 };

static size_t bound_of(const Sample *sample) {
    return sg_move_scratch(&sample->plan.mesh, sample->moves, sample->tensors, sample->layouts[0],
                           sample->layouts[1]);
}

// The most that the first move takes on any rank, at the largest size and at some smaller ones.
static size_t most_needed(const Sample *sample, size_t limit, const sg_device *device) {
    size_t most = 0;
    for (int rank = 0; rank < sg_mesh_size(&sample->plan.mesh); rank++) {
        int64_t size = sample->size.max;
        sg_view view = {&sample->plan, rank, .sizes = &size};
        sg_mesh_coords(&sample->plan.mesh, rank, view.coords);
        Communicator comm = {.transport = {.rank = rank, .device = device, .scratch_limit = limit}};
        Pool pool = {0};
        ShardType ends[2];
        for (int i = 0; i < 2; i++)
            sg_shard_type_init(&ends[i], &view, &sample->shape, sample->layouts[i], sample->dtype);
        MovePart *move = sg_move_new(&pool, &comm, sample->moves, &ends[0], &ends[1]);
        do {
            for (int i = 0; i < 2; i++)
                sg_shard_init(&ends[i].shard, &view, &sample->shape, sample->layouts[i],
                              sample->dtype);
            sg_move_bind(move, &comm);
            if (move->scratch_bytes > move->rounds.scratch ||
                move->scratch_bytes > move->scratch_capacity)
                most = SIZE_MAX;
            most = move->scratch_capacity > most ? move->scratch_capacity : most;
            size -= sample->size.multiple_of * (1 + size / 16 / (sample->size.multiple_of + 1));
        } while (size > 0);
        sg_pool_free(&pool);
    }
    return most;
}

// Parts and sizes fix the size of their dimension.
static void enlarge(Sample *sample, int64_t factor) {
    for (int dim = 0; dim < sample->shape.dim_count; dim++) {
        bool has_parts = false;
        for (int i = 0; i < 2 * SG_MAX_AXES; i++) {
            const sg_placement *at = &sample->layouts[i % 2][i / 2];
            has_parts |= (at->parts || at->ends) && at->dim == dim;
        }
        if (!has_parts && dim < 2)
            sample->shape.dims[dim] *= factor;
    }
}

Test(scratch, no_rank_needs_more_than_the_planner_counts) {
    int none = 0, full = 0;
    for (int seed = 0; seed < 6000; seed++) {
        Sample sample;
        sample_random(&sample, (uint64_t)seed, (int[]){2, 4, 6, 8, 12, 17, 18}[seed % 7]);
        enlarge(&sample, (int[]){1, 1, 37, 2003}[seed % 4]);
        size_t bound = bound_of(&sample);
        if (most_needed(&sample, seed % 3 ? 0 : 1 << seed % 20, seed % 5 ? &sg_host_device : NULL) >
                bound ||
            bound > SG_MAX_SCRATCH)
            cr_assert_fail("seed %d", seed);
        none += !bound;
        full += bound == SG_MAX_SCRATCH;
    }
    cr_assert(none > 1000 && full > 100, "%d need none, and %d all", none, full);
}

static void matrix_move(Sample *sample, int ranks, int64_t rows, int64_t columns, sg_move_kind kind,
                        sg_placement from, sg_placement to) {
    *sample = (Sample){.plan.mesh = {1, {ranks}, {"a"}, NULL},
                       .dtype = SG_F32,
                       .shape = {2, {rows, columns}, {0}},
                       .layouts = {{from}}};
    sample_add(sample, kind, (sg_group){{ranks}, {1}}, (sg_placement[SG_MAX_AXES]){to});
    sample_finish(sample);
}

Test(scratch, the_count_is_exact_for_plain_collectives) {
    const sg_placement whole = {0}, sum = PARTIAL(SG_SUM);
    const struct {
        sg_placement from, to;
        sg_move_kind kind;
        int ranks, rows, mib;
    } cases[] = {
        {SPLIT(0), whole, SG_ALL_GATHER, 8, 1 << 20, 0},
        {SPLIT(0), whole, SG_ALL_GATHER, 8, 1001, 0},
        {SPLIT(1), whole, SG_ALL_GATHER, 8, 1, 0},
        {SPLIT(1), whole, SG_ALL_GATHER, 8, 8, 7},
        {sum, SPLIT(0), SG_REDUCE_SCATTER, 2, 1 << 20, 0},
        {sum, SPLIT(0), SG_REDUCE_SCATTER, 8, 8, 7},
        {sum, SPLIT(1), SG_REDUCE_SCATTER, 8, 8, 14},
        {sum, whole, SG_ALL_REDUCE, 8, 8, 7},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Sample sample;
        matrix_move(&sample, cases[i].ranks, cases[i].rows, MIB / 4, cases[i].kind, cases[i].from,
                    cases[i].to);
        cr_assert_eq(bound_of(&sample), (size_t)cases[i].mib * MIB, "case %zu", i);
        cr_assert_eq(most_needed(&sample, 0, NULL), (size_t)cases[i].mib * MIB, "case %zu", i);
    }
}

static int count_transfers(const sg_transport *transport, void *sample) {
    Meter meter;
    meter_init(&meter, transport);
    meter.transport.scratch_limit = 1;
    sg_context *context =
        sg_create(&((Sample *)sample)->plan, &(sg_options){.transport = &meter.transport}, NULL);
    int stage = sg_view_of(context)->coords[0];
    size_t bytes = sg_local_bytes(sg_view_of(context), SAMPLE_OUTPUT);
    bool is_right = !sg_allocate(context) && !sg_run(context) && meter.transfers == (stage != 1) &&
                    meter.messages == (stage == 2) && meter.received == (int64_t)bytes &&
                    (sg_arena_bytes(context) != 0) == (stage == 0);
    sg_destroy(context);
    return !is_right;
}

Test(scratch, a_move_between_stages_is_one_message_and_needs_none) {
    for (int seed = 0; seed < 300; seed++) {
        Random random = {(uint64_t)seed};
        Sample sample = {.plan.mesh = {3, {3, 2, 2}, {"pp", "a", "b"}, NULL},
                         .dtype = SG_F32,
                         .shape = {2, {40, 48}, {0}}};
        sg_placement to[SG_MAX_AXES];
        sample.plan.mesh.sizes[0] = 1;
        sample_layout(&sample, &random, seed % 2 ? SG_SUM : SG_COMPLETE, to);
        sample.plan.mesh.sizes[0] = 3;
        to[0] = (sg_placement){.holders = (const int[]){0, -1}};
        memcpy(sample.layouts[0], to, sizeof to);
        sample.layouts[0][0].holders = (const int[]){2, -1};
        sample_add(&sample, SG_EXCHANGE, (sg_group){0}, to);
        sample_finish(&sample);
        cr_assert_eq(bound_of(&sample), 0, "seed %d", seed);
        bool is_plain = true;
        for (int axis = 1; axis < 3; axis++)
            is_plain &= to[axis].pieces <= 1 && !to[axis].reduction;
        if (is_plain)
            cr_assert_eq(sg_threads_run(12, count_transfers, &sample), 0, "seed %d", seed);
    }
}

enum { BUCKET_SIZE = 300 };

typedef struct BucketRun {
    Bundle bundle;
    size_t limit, arena_bytes;
    int64_t launches;
} BucketRun;

static int run_bucket(const sg_transport *transport, void *user) {
    BucketRun *run = user;
    Meter meter;
    meter_init(&meter, transport);
    meter.transport.scratch_limit = run->limit;
    sg_context *context =
        sg_create(&run->bundle.plan, &(sg_options){.transport = &meter.transport}, NULL);
    bool failed = !context || sg_allocate(context) || sg_run(context);
    if (!failed && !transport->rank) {
        run->arena_bytes = sg_arena_bytes(context);
        run->launches = meter.launches;
    }
    sg_destroy(context);
    return failed;
}

// Of gathers on four ranks that each give 1 KiB.
static void assert_bucket(int dim, size_t limit, size_t scratch, int launches) {
    Sample *samples = must_allocate(BUCKET_SIZE, sizeof *samples);
    for (int i = 0; i < BUCKET_SIZE; i++)
        matrix_move(&samples[i], 4, 16, 16, SG_ALL_GATHER, SPLIT(dim), PARTIAL(SG_COMPLETE));
    BucketRun run = {.limit = limit};
    bundle_init(&run.bundle, samples, BUCKET_SIZE, (BundleOptions){.has_buckets = true});
    cr_assert_eq(sg_threads_run(4, run_bucket, &run), 0);
    cr_assert_eq(run.arena_bytes, (size_t)BUCKET_SIZE * 1024 + scratch, "%zu", run.arena_bytes);
    cr_assert_eq(run.launches, launches);
    bundle_free(&run.bundle);
    free(samples);
}

Test(scratch, a_bucket_is_one_launch_if_what_it_packs_fits) {
    assert_bucket(0, 1024, 0, 1);
    assert_bucket(1, 0, (size_t)BUCKET_SIZE * 768, 1);
    assert_bucket(1, (size_t)100 * 768, (size_t)BUCKET_SIZE * 768, 3);
}

Test(scratch, a_bucket_has_one_block_under_the_cap) {
    sg_step steps[] = {{0}, {.joins = true}, {.joins = true}, {0}, {.joins = true}};
    size_t scratch[] = {SG_MAX_SCRATCH, 0, SG_MAX_SCRATCH / 2, 1, 2};
    sg_join_scratch(&(sg_plan){.steps = steps, .step_count = 5}, scratch);
    cr_assert_arr_eq(scratch, ((size_t[]){0, 0, SG_MAX_SCRATCH, 0, SG_ALIGNMENT + 2}),
                     sizeof scratch);
}
