#include "model.h"
#include "suite.h"

#include <stdlib.h>

// One block holds the whole tensor, so the first rank sends all of it to the second. The sender's
// input is its result too, so its pages stay untouched but for a few marks.
int check_large(const sg_transport *transport) {
    const int64_t count = ((int64_t)1 << 31) + 4099, step = 99999989;
    Sample sample = {.plan.mesh = {1, {2}, {"a"}, NULL},
                     .dtype = SG_U8,
                     .shape = {1, {count}, {0}},
                     .layouts = {{{.pieces = 1, .block = count, .copies = 1}}}};
    sample_add(&sample, SG_ALL_GATHER, (sg_group){{2}, {1}}, (sg_placement[SG_MAX_AXES]){0});
    sample_finish(&sample);
    sg_context *context = sg_create(&sample.plan, &(sg_options){.transport = transport}, NULL);
    if (!context)
        return CHECK(false, "cannot set up");
    unsigned char *data = must_allocate(count, 1);
    for (int64_t i = count - 1; !transport->rank && i >= 0; i -= step)
        data[i] = (unsigned char)(i % 251 + 1);
    sg_attach(context, SAMPLE_INPUT, transport->rank ? NULL : data, (size_t)count);
    sg_attach(context, SAMPLE_OUTPUT, data, (size_t)count);
    sg_allocate(context);
    int failures = CHECK(!sg_run(context), "%s", sg_message(context));
    for (int64_t i = count - 1; i > 0; i -= step)
        failures +=
            CHECK(data[i] == i % 251 + 1 && !data[i - 1], "byte %lld is wrong", (long long)i);
    sg_destroy(context);
    free(data);
    return failures;
}
