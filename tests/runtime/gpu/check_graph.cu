#include "gpu.h"

namespace {

enum { LAYERS = 4, CELLS = TOWER_ROWS * TOWER_WIDTH };

// The summands add up to h + ranks * w.
template <class T> __global__ void add_layer(T *result, const T *h, const T *w, bool is_first) {
    result[threadIdx.x] = (is_first ? h[threadIdx.x] : 0) + w[threadIdx.x];
}

template <class T> int layer(const sg_call *call) {
    add_layer<<<1, call->outputs->numel, 0, (cudaStream_t)call->user>>>(
        (T *)call->outputs->data, (const T *)call->inputs[0].data, (const T *)call->inputs[1].data,
        call->first_summand);
    return cudaPeekAtLastError();
}

// The input, and every weight, holds its cell's number plus `salt`.
template <class T> void load(const Harness *harness, sg_context *context, int salt) {
    T whole[CELLS], shard[CELLS];
    for (int cell = 0; cell < CELLS; cell++)
        whole[cell] = cell + salt;
    const sg_view *view = sg_view_of(context);
    for (int i = -1; i < LAYERS; i++) {
        int tensor = i < 0 ? tower_h(0) : tower_w(i);
        sg_extract(view, tensor, whole, sizeof whole, shard, sizeof shard, nullptr);
        harness_copy(harness, sg_data(context, tensor), shard, sg_local_bytes(view, tensor));
    }
}

template <class T>
int check_replays(const Harness *harness, sg_context *context, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    int failures = CHECK(!sg_run(context), "%s", sg_message(context));
    if (cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&runnable, graph, 0))
        return CHECK(false, "capture failed: %s", cudaGetErrorString(cudaGetLastError()));
    for (int salt = 0; salt < 3; salt++) {
        T result[CELLS];
        load<T>(harness, context, salt);
        cudaGraphLaunch(runnable, stream);
        harness_copy(harness, result, sg_data(context, tower_h(LAYERS)), sizeof result);
        for (int cell = 0; cell < CELLS && !failures; cell++)
            failures +=
                CHECK(result[cell] == (cell + salt) * (1 + LAYERS * harness->transport->size),
                      "cell %d is wrong in replay %d", cell, salt);
    }
    cudaGraphExecDestroy(runnable);
    cudaGraphDestroy(graph);
    return failures;
}

template <class T> int check_tower(const Harness *harness, cudaStream_t stream, int overlap) {
    Tower tower;
    tower_init(&tower, harness->transport->size, LAYERS, sizeof(T) == 4 ? SG_I32 : SG_I16);
    sg_kernel kernel = {"layer", layer<T>, 0};
    sg_options options = {harness->transport, &kernel, 1, stream};
    tower_prefetch(&tower, overlap);
    sg_context *context = sg_create(&tower.plan, &options, nullptr);
    int failures = context && !sg_allocate(context) ? check_replays<T>(harness, context, stream)
                                                    : CHECK(false, "cannot set up");
    sg_destroy(context);
    tower_free(&tower);
    return failures;
}

} // namespace

int check_graph(const Harness *harness, cudaStream_t stream) {
    int failures = 0;
    for (int overlap = 0; overlap <= 2; overlap += 2) {
        failures += check_tower<int32_t>(harness, stream, overlap);
        failures += check_tower<int16_t>(harness, stream, overlap);
    }
    return failures;
}
