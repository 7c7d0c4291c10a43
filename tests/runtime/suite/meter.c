#include "suite.h"

// The inner transport's `self` is kept, for its other functions and its device, so the meter is
// found by thread.
static _Thread_local Meter *current;

static bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
    return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

static int check_parcels(const sg_parcel *parcels, int count, const sg_transfer *transfer) {
    int breaches = 0;
    for (const sg_parcel *parcel = parcels; parcel < parcels + count; parcel++) {
        breaches += CHECK(parcel->bytes && parcel->peer != current->transport.rank, "a bad parcel");
        for (const sg_parcel *other = parcels; other < parcel; other++)
            breaches += CHECK(other->peer != parcel->peer, "two parcels for one peer");
        for (int i = 0; i < transfer->receive_count; i++) {
            const sg_parcel *in = &transfer->receives[i];
            breaches +=
                CHECK(in == parcel || !overlap(in->data, in->bytes, parcel->data, parcel->bytes),
                      "parcels overlap");
        }
    }
    return breaches;
}

static const char *count_and_start(void *self, const sg_transfer *transfer) {
    size_t bytes = (size_t)transfer->count * sg_dtype_size(transfer->dtype);
    for (int i = 0; i < transfer->send_count; i++)
        current->sent += (int64_t)transfer->sends[i].bytes;
    for (int i = 0; i < transfer->receive_count; i++)
        current->received += (int64_t)transfer->receives[i].bytes;
    if (transfer->kind == SG_ALL_GATHER)
        current->received += (transfer->group_size - 1) * (int64_t)bytes;
    current->transfers++;
    current->launches += !transfer->has_more;
    current->messages += transfer->send_count;
    current->breaches += check_parcels(transfer->sends, transfer->send_count, transfer) +
                         check_parcels(transfer->receives, transfer->receive_count, transfer) +
                         CHECK(current->transport.reduces_in_place ||
                                   !overlap(transfer->source, bytes, transfer->target, bytes),
                               "the buffers of a collective overlap");
    return current->inner->start(self, transfer);
}

// Its messages match by their order alone.
static const char *start_untagged(void *self, const sg_transfer *transfer) {
    static _Thread_local sg_transfer untagged; // it must last until `wait`
    untagged = *transfer;
    untagged.tag = 0;
    return count_and_start(self, &untagged);
}

void meter_make_plain(Meter *meter) {
    meter->transport.start = start_untagged;
    meter->transport.progress = NULL;
    meter->transport.fork = NULL;
    meter->transport.record = meter->transport.join = NULL;
    meter->transport.reduces_in_place = false;
}

void meter_init(Meter *meter, const sg_transport *inner) {
    *meter = (Meter){.transport = *inner, .inner = inner};
    meter->transport.start = count_and_start;
    current = meter;
}
