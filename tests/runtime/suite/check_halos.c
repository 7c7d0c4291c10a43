// Halos and turns, on a tensor of ROWS rows whose columns are split, so that edges are packed.
#include "model.h"
#include "suite.h"

#include <stdlib.h>

enum { ROWS = 40, BEFORE = 3, AFTER = 1 };

// With the halo, which wraps round.
static bool holds_column(int64_t columns, int ranks, int rank, int64_t column) {
    int64_t each = (columns + ranks - 1) / ranks;
    for (int64_t own = rank * each; own < (rank + 1) * each && own < columns; own++)
        for (int64_t reach = -BEFORE; reach <= AFTER; reach++)
            if ((own + reach + BEFORE * columns) % columns == column)
                return true;
    return false;
}

static int holder_count(int64_t columns, int ranks, int64_t column) {
    int count = 0;
    for (int rank = 0; rank < ranks; rank++)
        count += holds_column(columns, ranks, rank, column);
    return count;
}

// Each element is its place in the whole; in a sum, times the ranks that held it.
static float *expected_shard(const sg_context *context, int tensor, int ranks, bool is_sum,
                             size_t *bytes) {
    sg_operand shard = sg_shard(sg_view_of(context), tensor);
    int64_t columns = shard.global_shape[1];
    float *data = must_allocate(shard.numel, sizeof *data);
    sg_indices held;
    sg_operand_indices(&shard, 1, &held);
    for (int64_t i = 0; i < shard.numel; i++) {
        int64_t row = i / held.count, column = sg_indices_global(&held, i % held.count);
        data[i] = (float)((1 + row * columns + column) *
                          (is_sum ? holder_count(columns, ranks, column) : 1));
    }
    *bytes = (size_t)shard.numel * sizeof *data;
    return data;
}

static int check_move(const Harness *harness, int64_t columns, sg_placement from, sg_placement to,
                      size_t scratch_limit) {
    int ranks = harness->transport->size, rank = harness->transport->rank;
    Sample sample = {.plan.mesh = {1, {ranks}, {"a"}, NULL},
                     .dtype = SG_F32,
                     .shape = {2, {ROWS, columns}, {0}},
                     .layouts = {{from}}};
    sample_add(&sample, SG_EXCHANGE, (sg_group){{ranks}, {1}}, (sg_placement[SG_MAX_AXES]){to});
    sample_finish(&sample);
    Meter meter;
    meter_init(&meter, harness->transport);
    meter.transport.scratch_limit = scratch_limit;
    sg_context *context =
        sg_create(&sample.plan, &(sg_options){.transport = &meter.transport}, NULL);
    if (!context || sg_allocate(context))
        return CHECK(false, "cannot set up");
    size_t bytes;
    float *input = expected_shard(context, SAMPLE_INPUT, ranks, false, &bytes);
    harness_copy(harness, sg_data(context, SAMPLE_INPUT), input, bytes);
    float *expected = expected_shard(context, SAMPLE_OUTPUT, ranks, from.halo != NULL, &bytes);
    float *found = must_allocate((int64_t)bytes, 1);
    // The second run must not add to what the first left.
    int failures = CHECK(!sg_run(context) && !sg_run(context), "%s", sg_message(context));
    harness_copy(harness, found, sg_data(context, SAMPLE_OUTPUT), bytes);
    for (size_t i = 0; i < bytes / sizeof *found && !failures; i++)
        failures +=
            CHECK(found[i] == expected[i], "element %zu of rank %d is %g, not %g, with %d columns",
                  i, rank, (double)found[i], (double)expected[i], (int)columns);
    size_t held = 0;
    for (int64_t column = 0; column < columns; column++)
        held += holds_column(columns, ranks, rank, column);
    failures +=
        CHECK(!to.halo || bytes == held * ROWS * sizeof *found, "rank %d has the wrong halo", rank);
    free(input);
    free(expected);
    free(found);
    sg_destroy(context);
    return failures + meter.breaches;
}

int check_halos(const Harness *harness) {
    static const sg_halo read = {-BEFORE, AFTER, 1, 1, 0, SG_EDGES_WRAP, 0},
                         added = {-BEFORE, AFTER, 1, 1, 0, SG_EDGES_WRAP, 1};
    int ranks = harness->transport->size, failures = 0;
    sg_placement plain = SPLIT(1), reading = plain, adding = plain, zigzag = plain, turned = plain;
    reading.halo = &read;
    adding.halo = &added;
    zigzag.zigzag = turned.zigzag = 1;
    turned.turn = 1 % ranks;
    // With few columns, some shards are empty and a halo spans several ranks.
    const int64_t columns[] = {ranks + 1, 6 * (int64_t)ranks - 1};
    for (size_t i = 0; i < 4; i++) {
        size_t limit = i / 2 * small_rounds(harness->transport);
        failures += check_move(harness, columns[i % 2], plain, reading, limit);
        failures += check_move(harness, columns[i % 2], adding, plain, limit);
        failures += check_move(harness, columns[i % 2], zigzag, turned, limit);
    }
    return failures;
}
