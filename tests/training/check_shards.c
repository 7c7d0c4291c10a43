#include "shardgen/checkpoint.h"
#include "suite.h"
#include "suite/model.h"
#include "suite/values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TENSORS = 100, FILES = 6 };

// The states of a plan without steps: each sample's tensor, in its first layout or else its last.
typedef struct States {
    sg_plan plan;
    sg_tensor tensors[TENSORS];
    sg_shape shapes[TENSORS];
    char names[TENSORS][8];
} States;

static void states_init(States *states, const Sample *samples, bool are_moved) {
    states->plan = (sg_plan){SG_FORMAT, "states", samples->plan.mesh, states->tensors,
                             .tensor_count = TENSORS};
    for (int i = 0; i < TENSORS; i++) {
        snprintf(states->names[i], sizeof *states->names, "t%d", i);
        states->shapes[i] = samples[i].shape;
        states->shapes[i].varies[0] = NULL;
        const sg_placement *layout = samples[i].layouts[are_moved ? samples[i].move_count : 0];
        states->tensors[i] = (sg_tensor){
            states->names[i], SG_STATE, samples[i].dtype, &states->shapes[i], layout, NULL, false};
    }
}

static void copy(const sg_transport *transport, void *target, const void *source, size_t bytes) {
    if (transport->device)
        transport->device->copy_with_host(transport->self, target, source, bytes);
    else
        memcpy(target, source, bytes);
}

// Writes the rank's shard, or else counts its wrong elements.
static int visit_shard(const sg_transport *transport, sg_context *context, const Sample *sample,
                       int tensor, bool writes) {
    sg_operand shard = sg_shard(sg_view_of(context), tensor);
    Values values = values_of(sample, shard.coords);
    Held held =
        model_elements(shard.mesh, shard.layout, shard.coords, sample->shape.dims, shard.dim_count);
    size_t size = sg_dtype_size(shard.dtype), bytes = (size_t)held.count * size;
    unsigned char *data = must_allocate(held.count, size);
    int wrong = 0;
    if (!writes)
        copy(transport, data, sg_data(context, tensor), bytes);
    for (int64_t i = 0; i < held.count; i++)
        if (writes)
            values_write(&values, held.at[i], data + (size_t)i * size);
        else
            wrong += !values_match(&values, held.at[i], data + (size_t)i * size);
    if (writes)
        copy(transport, sg_data(context, tensor), data, bytes);
    free(data);
    free(held.at);
    return wrong;
}

static int check_file(const sg_checkpoint *checkpoint, const Sample *sample, const char *name) {
    const sg_stored *stored = sg_checkpoint_find(checkpoint, name);
    Values values = values_of(sample, (int[SG_MAX_AXES]){0});
    size_t size = sg_dtype_size(sample->dtype);
    bool is_right = stored && (uintptr_t)stored->data % size == 0;
    for (int64_t i = 0; is_right && i < stored->numel; i++)
        is_right = values_match(&values, i, (const unsigned char *)stored->data + (size_t)i * size);
    if (!is_right)
        sample_print(sample);
    return CHECK(is_right, "`%s` is wrong in the file", name);
}

static int check_round_trip(const sg_transport *transport, const char *path, const Sample *samples,
                            size_t block_bytes) {
    States *states = must_allocate(2, sizeof *states);
    sg_context *contexts[2];
    sg_error error;
    for (int i = 0; i < 2; i++) {
        states_init(&states[i], samples, i);
        contexts[i] = sg_create(&states[i].plan, &(sg_options){.transport = transport}, NULL);
        sg_allocate(contexts[i]);
    }
    for (int i = 0; i < TENSORS; i++)
        visit_shard(transport, contexts[0], &samples[i], i, true);
    sg_checkpoint *checkpoint =
        sg_save(contexts[0], path, &(sg_save_options){.block_bytes = block_bytes}, &error)
            ? NULL
            : sg_checkpoint_open(path, &error);
    int failures =
        CHECK(checkpoint && !sg_resume(checkpoint, contexts[1], NULL, &error), "%s", error.message);
    for (int i = 0; !failures && i < TENSORS; i++)
        failures += (i % RANKS == transport->rank &&
                     check_file(checkpoint, &samples[i], states->names[i])) ||
                    CHECK(!visit_shard(transport, contexts[1], &samples[i], i, false), "t%d", i);
    sg_checkpoint_close(checkpoint);
    sg_destroy(contexts[0]);
    sg_destroy(contexts[1]);
    free(states);
    return failures;
}

int check_shards(const sg_transport *transport, const char *path) {
    Sample *samples = must_allocate(TENSORS, sizeof *samples);
    int failures = 0;
    for (uint64_t seed = 0; seed < FILES; seed++) {
        Sample first;
        sample_random(&first, seed, RANKS);
        first.plan.mesh.ranks = seed % 4 ? NULL : first.ranks;
        for (uint64_t i = 0; i < TENSORS; i++)
            sample_random_on(&samples[i], seed * TENSORS + i, &first.plan.mesh);
        Meter meter;
        meter_init(&meter, transport);
        if (seed % 3 == 2)
            meter_make_plain(&meter);
        size_t block_bytes = seed % 6 ? (size_t)sysconf(_SC_PAGESIZE) : 0;
        failures += CHECK(!check_round_trip(&meter.transport, path, samples, block_bytes) &&
                              !meter.breaches,
                          "seed %d", (int)seed);
    }
    free(samples);
    return failures;
}

// A device's addresses are the host's with this bit set, so the host faults on them.
static const uintptr_t device_bit = (uintptr_t)1 << 55;
static _Thread_local const sg_transport *inner;

// NOLINTBEGIN(performance-no-int-to-ptr)
static void *flip(const void *address) {
    return (void *)((uintptr_t)address ^ device_bit);
}
// NOLINTEND(performance-no-int-to-ptr)

static void *device_allocate(void *self, size_t bytes) {
    (void)self;
    return flip(must_allocate((int64_t)bytes, 1));
}

static void device_release(void *self, void *data) {
    (void)self;
    free(flip(data));
}

static const char *device_copy(void *self, void *target, const void *source, size_t bytes) {
    (void)self;
    bool uploads = (uintptr_t)target & device_bit;
    memcpy(uploads ? flip(target) : target, uploads ? source : flip(source), bytes);
    return NULL;
}

static const char *device_start(void *self, const sg_transfer *transfer) {
    static _Thread_local sg_parcel sends[RANKS], receives[RANKS];
    static _Thread_local sg_transfer flipped;
    flipped = *transfer;
    for (int i = 0; i < transfer->send_count; i++) {
        sends[i] = transfer->sends[i];
        sends[i].data = flip(sends[i].data);
    }
    for (int i = 0; i < transfer->receive_count; i++) {
        receives[i] = transfer->receives[i];
        receives[i].data = flip(receives[i].data);
    }
    flipped.sends = sends;
    flipped.receives = receives;
    return inner->start(self, &flipped);
}

int check_shards_on_a_device(const sg_transport *transport, const char *path) {
    static const sg_device device = {device_allocate, device_release,
                                     .copy_with_host = device_copy};
    sg_transport remote = *(inner = transport);
    remote.device = &device;
    remote.start = device_start;
    return check_shards(&remote, path);
}
