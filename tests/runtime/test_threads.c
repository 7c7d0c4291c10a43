#include "shardgen/convert.h"
#include "shardgen/threads.h"
#include "suite/suite.h"
#include "suite/tower.h"

#include <criterion/criterion.h>

typedef struct Traffic {
    Sample sample;
    int64_t sent[MOST_SAMPLE_RANKS];
} Traffic;

static int measure_sending(const sg_transport *transport, void *user) {
    Traffic *traffic = user;
    Meter meter;
    meter_init(&meter, transport);
    sg_context *context =
        sg_create(&traffic->sample.plan, &(sg_options){.transport = &meter.transport}, NULL);
    bool failed = !context || sg_allocate(context) || sg_run(context);
    traffic->sent[transport->rank] = meter.sent;
    sg_destroy(context);
    return failed;
}

// That every rank of a 4 x 4 mesh sends `each` bytes.
static void assert_sent(int64_t rows, const sg_placement *from, const sg_placement *to,
                        int64_t each) {
    Traffic traffic = {.sample = {.plan.mesh = {2, {4, 4}, {"a", "b"}, NULL},
                                  .dtype = SG_U8,
                                  .shape = {2, {rows, 64}, {0}},
                                  .layouts = {{from[0], from[1]}}}};
    sample_add(&traffic.sample, SG_EXCHANGE, (sg_group){0},
               (sg_placement[SG_MAX_AXES]){to[0], to[1]});
    sample_finish(&traffic.sample);
    cr_assert_eq(sg_threads_run(16, measure_sending, &traffic), 0);
    for (int rank = 0; rank < 16; rank++)
        cr_assert_eq(traffic.sent[rank], each, "rank %d sent %d", rank, (int)traffic.sent[rank]);
}

Test(threads, replicas_share_the_sending) {
    sg_placement whole = {0}, paired = {.pieces = 1, .block = 1, .copies = 2};
    // Each quarter of 256 bytes is lacking on three ranks, and held by four.
    assert_sent(16, (sg_placement[]){whole, SPLIT(0)}, (sg_placement[]){SPLIT(0), whole}, 192);
    // Only the first rank along `a` is given the one row.
    assert_sent(1, (sg_placement[]){whole, SPLIT(1)}, (sg_placement[]){SPLIT(0), whole}, 12);
    assert_sent(16, (sg_placement[]){whole, paired}, (sg_placement[]){SPLIT(0), whole}, 128);
}

static int count_messages(const sg_transport *transport, void *sample) {
    Meter meter;
    meter_init(&meter, transport);
    sg_context *context =
        sg_create(&((Sample *)sample)->plan, &(sg_options){.transport = &meter.transport}, NULL);
    bool failed = !context || sg_allocate(context) || sg_run(context);
    sg_destroy(context);
    return failed || meter.messages > 12 ||
           check_samples(&(Harness){.transport = transport}, sample, 1, (Variant){0});
}

Test(threads, small_collectives_in_a_large_group_take_few_messages) {
    enum { RANKS = 150 };
    const sg_placement whole[SG_MAX_AXES] = {{0}}, split[SG_MAX_AXES] = {SPLIT(1)};
    for (sg_move_kind kind = SG_ALL_GATHER; kind <= SG_ALL_REDUCE; kind++) {
        Sample sample = {.plan.mesh = {1, {RANKS}, {"a"}, NULL},
                         .dtype = SG_BF16,
                         .shape = {2, {2, 299}, {0}},
                         .layouts = {{kind == SG_ALL_GATHER ? SPLIT(1) : PARTIAL(SG_SUM)}}};
        sample_add(&sample, kind, (sg_group){{RANKS}, {1}},
                   kind == SG_REDUCE_SCATTER ? split : whole);
        sample_finish(&sample);
        cr_assert_eq(sg_threads_run(RANKS, count_messages, &sample), 0, "%s",
                     sg_move_kind_name(kind));
    }
}

// 256, and 1 from each of 65 other ranks, make 321, which is 320 in bf16. Rounding each level's
// sums would make it 322.
static int add_ones(const sg_transport *transport, void *sample) {
    sg_context *context =
        sg_create(&((Sample *)sample)->plan, &(sg_options){.transport = transport}, NULL);
    float value = transport->rank ? 1 : 256;
    sg_allocate(context);
    sg_convert(sg_data(context, SAMPLE_INPUT), SG_BF16, &value, SG_F32, 1);
    bool failed = sg_run(context);
    sg_convert(&value, SG_F32, sg_data(context, SAMPLE_OUTPUT), SG_BF16, 1);
    sg_destroy(context);
    return failed || value != 320;
}

Test(threads, the_tree_rounds_a_small_float_once) {
    Sample sample = {
        .plan.mesh = {1, {66}, {"a"}, NULL}, .dtype = SG_BF16, .layouts = {{PARTIAL(SG_SUM)}}};
    sample_finish(&sample);
    cr_assert_eq(sg_threads_run(66, add_ones, &sample), 0);
}

static int leave_early(const sg_transport *transport, void *user) {
    (void)user;
    Tower tower;
    tower_init(&tower, transport->size, 3, SG_F32);
    tower_prefetch(&tower, 2);
    sg_options options = {.transport = transport, .no_handshake = true};
    sg_context *context = sg_create(&tower.plan, &options, NULL);
    sg_status status = sg_allocate(context);
    if (transport->rank && !sg_begin(context)) {
        while (sg_next(context, SG_EVERY, 0))
            ;
        status = sg_end(context);
        status = status == SG_ERROR_TRANSPORT ? sg_begin(context) : SG_OK;
    }
    sg_destroy(context);
    tower_free(&tower);
    return transport->rank && status != SG_ERROR_TRANSPORT;
}

Test(threads, a_rank_that_returns_is_an_error_on_the_others) {
    for (int round = 0; round < 20; round++)
        cr_assert_eq(sg_threads_run(2 + round % 4, leave_early, NULL), 0);
}

static int fail_on_one(const sg_transport *transport, void *user) {
    (void)user;
    return transport->rank == 2 ? 42 : 0;
}

Test(threads, report_the_rank_that_failed) {
    cr_assert_eq(sg_threads_run(3, fail_on_one, NULL), 42);
    cr_assert_eq(sg_threads_run(0, fail_on_one, NULL), -1);
}
