#include "suite.h"

// The inner transport's `self` is kept, for its other functions and its device, so the meter is
// found by thread.
static _Thread_local Meter *current;

static const char *count_and_start(void *self, const sg_transfer *transfer) {
    for (int i = 0; i < transfer->send_count; i++)
        current->sent += (int64_t)transfer->sends[i].bytes;
    for (int i = 0; i < transfer->receive_count; i++)
        current->received += (int64_t)transfer->receives[i].bytes;
    if (transfer->kind == SG_ALL_GATHER)
        current->received +=
            (transfer->group_size - 1) * transfer->count * (int64_t)sg_dtype_size(transfer->dtype);
    return current->inner->start(self, transfer);
}

void meter_init(Meter *meter, const sg_transport *inner) {
    *meter = (Meter){.transport = *inner, .inner = inner};
    meter->transport.start = count_and_start;
    current = meter;
}
