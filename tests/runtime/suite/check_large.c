#include "suite.h"

// One block holds the whole tensor, so the first rank sends all of it to the others. Its input is
// its result too, so its pages stay untouched but for a few marks.
int check_large(const Harness *harness) {
    const sg_transport *transport = harness->transport;
    const int64_t count = ((int64_t)1 << 31) + 4099, step = 99999989;
    Sample sample = {.plan.mesh = {1, {transport->size}, {"a"}, NULL},
                     .dtype = SG_U8,
                     .shape = {1, {count}, {0}},
                     .layouts = {{{.pieces = 1, .block = count, .copies = 1}}}};
    sample_add(&sample, SG_ALL_GATHER, (sg_group){{transport->size}, {1}},
               (sg_placement[SG_MAX_AXES]){0});
    sample_finish(&sample);
    sg_context *context = sg_create(&sample.plan, &(sg_options){.transport = transport}, NULL);
    if (!context || sg_allocate(context))
        return CHECK(false, "cannot set up");
    if (!transport->rank)
        sg_attach(context, SAMPLE_OUTPUT, sg_data(context, SAMPLE_INPUT), (size_t)count);
    char *data = sg_data(context, SAMPLE_OUTPUT), found[2];
    for (int64_t i = count - 1; !transport->rank && i > 0; i -= step)
        harness_copy(harness, data + i, &(char){(char)(i % 101 + 1)}, 1);
    int failures = CHECK(!sg_run(context), "%s", sg_message(context));
    for (int64_t i = count - 1; i > 0; i -= step) {
        harness_copy(harness, found, data + i - 1, 2);
        failures += CHECK(!found[0] && found[1] == i % 101 + 1, "byte %lld is wrong", (long long)i);
    }
    sg_destroy(context);
    return failures;
}
