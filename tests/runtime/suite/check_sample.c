// Runs samples, of which each rank checks its own result.
#include "model.h"
#include "shardgen/convert.h"
#include "suite.h"
#include "values.h"

#include <stdlib.h>
#include <string.h>

static int64_t count_lacking(const Held *had, const Held *wanted) {
    int64_t lacking = 0;
    for (int64_t i = 0, j = 0; i < wanted->count; i++) {
        while (j < had->count && had->at[j] < wanted->at[i])
            j++;
        lacking += j == had->count || had->at[j] != wanted->at[i];
    }
    return lacking;
}

typedef struct SampleRun {
    const Sample *sample;
    int index;    // in the bundle
    int64_t rows; // in multiples of its run-time size, if it has one
    int64_t dims[SG_MAX_DIMS];
    Held from, to;
    Values values;
} SampleRun;

// No two samples of a bundle have the same values.
static int64_t salted(const SampleRun *run, int64_t element) {
    return element + ((int64_t)run->index << 32);
}

// Returns the bytes that the rank lacks.
static int64_t load(const Harness *harness, sg_context *context, SampleRun *run) {
    const Sample *sample = run->sample;
    const int *coords = sg_view_of(context)->coords;
    const sg_mesh *mesh = &sample->plan.mesh;
    int dim_count = sample->shape.dim_count;
    run->from = model_elements(mesh, sample->layouts[0], coords, run->dims, dim_count);
    run->to =
        model_elements(mesh, sample->layouts[sample->move_count], coords, run->dims, dim_count);
    run->values = values_of(sample, coords);
    size_t size = sg_dtype_size(sample->dtype);
    unsigned char *data = must_allocate(run->from.count + run->to.count, size);
    memset(data, 0x55, (size_t)run->to.count * size);
    harness_copy(harness, sg_data(context, bundle_output(run->index)), data,
                 (size_t)run->to.count * size);
    for (int64_t i = 0; i < run->from.count; i++)
        values_write(&run->values, salted(run, run->from.at[i]), data + (size_t)i * size);
    harness_copy(harness, sg_data(context, bundle_input(run->index)), data,
                 (size_t)run->from.count * size);
    free(data);
    return count_lacking(&run->from, &run->to) * (int64_t)size;
}

static int check_output(const Harness *harness, sg_context *context, const SampleRun *run) {
    size_t size = sg_dtype_size(run->sample->dtype);
    unsigned char *output = must_allocate(run->to.count, size);
    harness_copy(harness, output, sg_data(context, bundle_output(run->index)),
                 (size_t)run->to.count * size);
    int failures = 0;
    for (int64_t i = 0; i < run->to.count && !failures; i++)
        failures +=
            CHECK(values_match(&run->values, salted(run, run->to.at[i]), output + (size_t)i * size),
                  "element %d is wrong on rank %d, with %d rows", (int)run->to.at[i],
                  harness->transport->rank, (int)run->dims[0]);
    if (failures)
        sample_print(run->sample);
    free(run->from.at);
    free(run->to.at);
    free(output);
    return failures;
}

static bool all_agree_on(const Harness *harness, uint64_t value) {
    uint64_t extremes[SG_AGREE_COUNT] = {value, ~value};
    return !harness->transport->agree(harness->transport->self, extremes) &&
           extremes[0] == ~extremes[1];
}

static int check_run(const Harness *harness, sg_context *context, Meter *meter, SampleRun *runs,
                     int count) {
    int64_t lacking = 0;
    for (int i = 0; i < count; i++)
        lacking += load(harness, context, &runs[i]);
    meter->received = meter->transfers = 0;
    int failures = CHECK(!sg_run(context), "%s", sg_message(context));
    for (int i = 0; i < count; i++)
        failures += check_output(harness, context, &runs[i]);
    bool may_take_tree = runs->sample->moves->kind == SG_ALL_GATHER &&
                         sg_group_size(&runs->sample->moves->group) >= 16;
    bool is_one_copy =
        count == 1 && !may_take_tree && runs->values.is_raw && runs->sample->move_count == 1;
    failures +=
        CHECK(!is_one_copy || meter->received == lacking, "rank %d lacked %d bytes and got %d",
              harness->transport->rank, (int)lacking, (int)meter->received);
    if (!meter->transport.offers && !meter->transport.progress)
        failures += CHECK(all_agree_on(harness, (uint64_t)meter->transfers),
                          "ranks started different numbers of transfers");
    return failures;
}

// False once each has been at its least.
static bool bind_smaller(sg_context *context, SampleRun *runs, int count) {
    bool any = false;
    for (SampleRun *run = runs; run < runs + count; run++) {
        const sg_size *size = &run->sample->size;
        if (run->rows <= 1)
            continue;
        run->rows = run->rows > 9 || count > 1 ? run->rows / 2 : run->rows - 1;
        run->dims[0] = run->sample->shape.dims[0] / size->max * run->rows * size->multiple_of;
        any = true;
        if (sg_bind(context, run->index, run->rows * size->multiple_of))
            abort();
    }
    return any;
}

int check_samples(const Harness *harness, const Sample *samples, int count, Variant variant) {
    Meter meter;
    meter_init(&meter, harness->transport);
    meter.transport.scratch_limit = variant.scratch_limit;
    if (variant.is_plain)
        meter_make_plain(&meter);
    if (variant.bundle.lag_seed) // ranks would find that their plans differ
        meter.transport.agree = NULL;
    Bundle bundle;
    bundle_init(&bundle, samples, count, variant.bundle);
    sg_error error;
    sg_options options = {.transport = &meter.transport, .overlap = variant.overlap};
    sg_context *context = sg_create(&bundle.plan, &options, &error);
    if (!context || sg_allocate(context))
        return CHECK(false, "%s", context ? sg_message(context) : error.message);

    SampleRun *runs = must_allocate(count, sizeof *runs);
    for (int i = 0; i < count; i++) {
        const sg_size *size = &samples[i].size;
        runs[i] =
            (SampleRun){&samples[i], i, .rows = size->max ? size->max / size->multiple_of : 0};
        memcpy(runs[i].dims, samples[i].shape.dims, sizeof runs[i].dims);
    }
    int failures = 0;
    do {
        meter.sent = 0;
        failures += check_run(harness, context, &meter, runs, count);
        failures += CHECK(!variant.most_sent || meter.sent <= variant.most_sent,
                          "sent %d bytes, not %d", (int)meter.sent, (int)variant.most_sent);
    } while (bind_smaller(context, runs, count));
    sg_destroy(context);
    bundle_free(&bundle);
    free(runs);
    return failures + meter.breaches;
}

static int check_same_bits(const Harness *harness, sg_dtype dtype, sg_reduction reduction,
                           int64_t count) {
    const sg_transport *transport = harness->transport;
    Sample sample = {.plan.mesh = {1, {transport->size}, {"a"}, NULL},
                     .dtype = dtype,
                     .shape = {1, {count}, {0}},
                     .layouts = {{PARTIAL(reduction)}}};
    sample_finish(&sample);
    sg_context *context = sg_create(&sample.plan, &(sg_options){.transport = transport}, NULL);
    if (!context || sg_allocate(context))
        return CHECK(false, "cannot set up");
    size_t size = sg_dtype_size(dtype), bytes = (size_t)count * size;
    unsigned char *data = must_allocate(count, size);
    for (int64_t i = 0; i < count; i++) {
        double value =
            draw(i, transport->rank, -9999, 9999) / (0.3 + draw(i, -transport->rank, 99, 999));
        sg_convert(data + (size_t)i * size, dtype, &value, SG_F64, 1);
    }
    harness_copy(harness, sg_data(context, SAMPLE_INPUT), data, bytes);
    int failures = CHECK(!sg_run(context), "%s", sg_message(context));
    harness_copy(harness, data, sg_data(context, SAMPLE_OUTPUT), bytes);
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes; i++)
        hash = hash * 1000003 + data[i];
    failures += CHECK(all_agree_on(harness, hash), "replicas of %d %s differ", (int)count,
                      sg_dtype_name(dtype));
    free(data);
    sg_destroy(context);
    return failures;
}

int check_replicas(const Harness *harness) {
    int failures = 0;
    for (int dtype = SG_F64; dtype <= SG_F8E5M2; dtype++) {
        failures += check_same_bits(harness, (sg_dtype)dtype, SG_AVG, 37);
        failures += check_same_bits(harness, (sg_dtype)dtype, SG_SUM, 37);
        failures += check_same_bits(harness, (sg_dtype)dtype, SG_SUM, 20011);
    }
    return failures;
}
