// A shard keeps the order of the whole tensor, so what it has of any range of the whole is itself
// one range. That is sent straight from its buffer, and the receiver spreads it out. For a 3 x 4
// tensor split by columns, and blocks of 6 elements:
//
//     a b c d      rank 0 holds  a b e f | i j      rank 0 gets  a b c d e f
//     e f g h      rank 1 holds  c d | g h k l      rank 1 gets  g h i j k l
//     i j k l
//
// Of the replicas of a shard, a rank asks the one at its own coordinates, so a replicated tensor
// does not travel. Partial values arrive from each of n ranks and are reduced; a block then goes in
// n slices, so that it takes no more memory.
#include "collect.h"

#include "numbers.h"
#include "placement.h"

#include <string.h>

// What one rank gives to a slice.
typedef struct Portion {
    int coords[SG_MAX_AXES];
    sg_range elements; // of its shard
    const char *data;  // in host memory
} Portion;

bool sg_collector_init(Collector *collector, sg_context *context, int64_t block_bytes, Pool *pool) {
    const sg_transport *transport = &context->comm.transport;
    // A slice is never less than one element from each rank.
    size_t room = (size_t)greatest(block_bytes, transport->size * (int64_t)sg_dtype_size(SG_C128));
    *collector = (Collector){context,
                             block_bytes,
                             .block = TAKE(pool, char, block_bytes),
                             .sends = TAKE(pool, sg_parcel, transport->size),
                             .receives = TAKE(pool, sg_parcel, transport->size),
                             .portions = TAKE(pool, Portion, transport->size),
                             .received = transport->device->allocate(transport->self, room),
                             .terms = TAKE(pool, char, room)};
    collector->copied = sg_uses_host_memory(context) ? collector->received : TAKE(pool, char, room);
    return collector->block && collector->sends && collector->receives && collector->portions &&
           collector->received && collector->copied && collector->terms;
}

void sg_collector_free(Collector *collector) {
    const sg_transport *transport =
        collector->received ? &collector->context->comm.transport : NULL;
    if (transport)
        transport->device->release(transport->self, collector->received);
}

static int64_t whole_numel(const sg_operand *shard) {
    int64_t numel = 1;
    for (int dim = 0; dim < shard->dim_count; dim++)
        numel *= shard->global_shape[dim];
    return numel;
}

// How many of the elements before `offset` in the whole tensor are held.
static int64_t held_before(const Holding *holding, const sg_operand *shard, int64_t offset) {
    int64_t count = 0, whole_row = whole_numel(shard), held_row = holding->is_held;
    for (int dim = 0; dim < shard->dim_count; dim++)
        held_row *= holding->dims[dim].count;
    if (!held_row || offset == whole_row)
        return held_row;
    for (int dim = 0; dim < shard->dim_count; dim++) {
        whole_row /= shard->global_shape[dim];
        held_row /= holding->dims[dim].count;
        int64_t index = offset / whole_row % shard->global_shape[dim];
        count += sg_indices_below(&holding->dims[dim], index) * held_row;
        if (sg_indices_local(&holding->dims[dim], index) < 0)
            break;
    }
    return count;
}

// The elements of the sender's shard that it gives to the receiver's range of the whole. Where
// parts differ in their copies, all that hold an element give it.
static sg_range given(const sg_operand *shard, const int *sender, const int *receiver,
                      sg_range range) {
    if (!length_of(range))
        return (sg_range){0, 0};
    for (int axis = 0; axis < shard->mesh->axis_count; axis++) {
        const sg_placement *at = &shard->layout[axis];
        int sharers = at->reduction ? 0 : sg_sharers(at, shard->mesh->sizes[axis]);
        int copy = at->holders && sg_holder_index(at, receiver[axis]) < 0 ? at->holders[0]
                                                                          : receiver[axis];
        if (sharers && sender[axis] % sharers != copy % sharers)
            return (sg_range){0, 0};
    }
    Holding holding;
    sg_holding_init(&holding, shard, sender);
    return (sg_range){held_before(&holding, shard, range.start),
                      held_before(&holding, shard, range.end)};
}

// The most ranks along an axis that give one element.
static int givers(const sg_operand *shard, int axis) {
    int size = shard->mesh->sizes[axis], sharers = sg_sharers(&shard->layout[axis], size);
    return !sharers ? size : shard->layout[axis].reduction ? sharers : 1;
}

// Which term of the reduction a rank has, and how many there are.
static int term_of(const sg_operand *shard, const int *coords, int *count) {
    int term = 0;
    *count = 1;
    for (int axis = 0; axis < shard->mesh->axis_count; axis++) {
        int ways = shard->layout[axis].reduction ? givers(shard, axis) : 1;
        term = term * ways + coords[axis] % ways;
        *count *= ways;
    }
    return term;
}

// Memory that holds the whole tensor from the byte `start` on.
typedef struct TensorWindow {
    char *target;
    const char *source;
    int64_t start;
} TensorWindow;

static bool copy_into_window(void *user, const Patch *patch) {
    const TensorWindow *window = user;
    sg_box box = patch->box;
    box.target = window->target + (patch->target - window->start);
    box.source = window->source + patch->source;
    sg_host_device.copy(NULL, &box);
    return true;
}

static void spread(const sg_operand *shard, const Portion *portion, TensorWindow window) {
    static const sg_placement replicated[SG_MAX_AXES];
    sg_operand whole = *shard;
    whole.layout = replicated;
    Holding from, to;
    Region region;
    sg_holding_init(&from, shard, portion->coords);
    sg_holding_init(&to, &whole, portion->coords);
    sg_region_init(&region, &from, &to);
    sg_region_each_patch(&region, portion->elements, UNPACK, sg_dtype_size(shard->dtype),
                         copy_into_window, &window);
}

static sg_status exchange(sg_context *context, sg_transfer *transfer) {
    const sg_transport *transport = &context->comm.transport;
    int pending = 0;
    if (transport->size == 1)
        return SG_OK;
    transfer->blocking = !transport->progress;
    transfer->pending = transport->progress ? &pending : NULL;
    const char *problem = transport->start(transport->self, transfer);
    if (!problem && !transport->progress)
        problem = transport->wait(transport->self);
    while (!problem && pending)
        problem = transport->progress(transport->self, true);
    return sg_check_transport(context, problem);
}

static sg_status download(sg_context *context, void *target, const void *source, size_t bytes) {
    const sg_transport *transport = &context->comm.transport;
    return sg_check_transport(
        context,
        bytes ? transport->device->copy_with_host(transport->self, target, source, bytes) : NULL);
}

// Of each rank's block, `length` elements of the tensor after the first `skipped`.
typedef struct BlockSlice {
    int64_t first, block, numel; // in elements: as for sg_collect(), and those of the tensor
    int64_t skipped, length;
} BlockSlice;

static sg_range range_at(const BlockSlice *slice, int position) {
    int64_t block_start = slice->first + position * slice->block;
    int64_t start = greatest(block_start, 0) + slice->skipped;
    int64_t end = least(start + slice->length, least(block_start + slice->block, slice->numel));
    return (sg_range){start, greatest(start, end)};
}

// Brings the portions of this rank's range to host memory, its own last. Returns how many there
// are, or -1 if the transport failed.
static int gather(Collector *collector, const sg_operand *shard, const BlockSlice *slice) {
    sg_context *context = collector->context;
    const sg_transport *transport = &context->comm.transport;
    int own = sg_mesh_position(shard->mesh, shard->coords);
    size_t size = sg_dtype_size(shard->dtype), used = 0;
    sg_range wanted = range_at(slice, own);
    sg_transfer transfer = {SG_EXCHANGE, .sends = collector->sends,
                            .receives = collector->receives};
    for (int position = 0; position < transport->size; position++) {
        sg_range theirs = range_at(slice, position);
        if (position == own || (!length_of(theirs) && !length_of(wanted)))
            continue;
        int peer = context->comm.addresses ? context->comm.addresses[position] : position;
        Portion *in = &collector->portions[transfer.receive_count];
        sg_mesh_coords(shard->mesh, position, in->coords);
        sg_range out = given(shard, shard->coords, in->coords, theirs);
        if (length_of(out))
            collector->sends[transfer.send_count++] =
                (sg_parcel){peer, (char *)shard->data + (size_t)out.start * size,
                            .bytes = (size_t)length_of(out) * size};
        in->elements = given(shard, in->coords, shard->coords, wanted);
        in->data = collector->copied + used;
        size_t bytes = (size_t)length_of(in->elements) * size;
        if (bytes)
            collector->receives[transfer.receive_count++] =
                (sg_parcel){peer, collector->received + used, .bytes = bytes};
        used += bytes;
    }
    if (exchange(context, &transfer))
        return -1;

    Portion *kept = &collector->portions[transfer.receive_count];
    memcpy(kept->coords, shard->coords, sizeof kept->coords);
    kept->elements = given(shard, shard->coords, shard->coords, wanted);
    const char *data = (const char *)shard->data + (size_t)kept->elements.start * size;
    kept->data = sg_uses_host_memory(context) ? data : collector->copied + used;
    if (kept->data != data && (download(context, collector->copied, collector->received, used) ||
                               download(context, collector->copied + used, data,
                                        (size_t)length_of(kept->elements) * size)))
        return -1;
    return transfer.receive_count + 1;
}

// Makes this rank's range out of its portions.
static void assemble(const Collector *collector, const sg_operand *shard, const BlockSlice *slice,
                     int portion_count) {
    int own = sg_mesh_position(shard->mesh, shard->coords), term_count;
    sg_range range = range_at(slice, own);
    int64_t size = (int64_t)sg_dtype_size(shard->dtype), count = length_of(range);
    if (!count)
        return;
    char *target = collector->block + (range.start - slice->first - own * slice->block) * size;
    sg_reduction reduction = sg_pending_reduction(shard);
    term_of(shard, shard->coords, &term_count);
    if (reduction)
        sg_host_device.fill(NULL, collector->terms, count * term_count, (size_t)size,
                            sg_identity_bits(shard->dtype, reduction));
    for (const Portion *at = collector->portions; at < collector->portions + portion_count; at++) {
        char *term = collector->terms + term_of(shard, at->coords, &term_count) * count * size;
        spread(shard, at, (TensorWindow){reduction ? term : target, at->data, range.start * size});
    }
    if (reduction)
        sg_host_reduce(NULL, &(sg_fold){target, collector->terms, collector->terms + count * size,
                                        0, term_count, count, shard->dtype, reduction, 1,
                                        sg_pending_divisor(shard)});
}

sg_status sg_collect(Collector *collector, const sg_operand *shard, int64_t first) {
    int64_t size = (int64_t)sg_dtype_size(shard->dtype), ways = 1;
    for (int axis = 0; axis < shard->mesh->axis_count; axis++)
        ways *= givers(shard, axis);
    BlockSlice slice = {first / size, collector->block_bytes / size, .numel = whole_numel(shard)};
    slice.length = greatest(1, slice.block / ways);
    for (; slice.skipped < least(slice.block, slice.numel); slice.skipped += slice.length) {
        int portion_count = gather(collector, shard, &slice);
        if (portion_count < 0)
            return SG_ERROR_TRANSPORT;
        assemble(collector, shard, &slice, portion_count);
    }
    return SG_OK;
}
