// Runs the plan on threads. Prints the size of a shard of x, and the last element of the gathered
// y.
#include "outside.h"

#include <shardgen/threads.h>
#include <stdio.h>

static int rank_of_each(const sg_call *call) {
    for (int64_t i = 0; i < call->outputs[0].numel; i++)
        ((float *)call->outputs[0].data)[i] = (float)call->outputs[0].coords[OUTSIDE_AXIS_TP];
    return 0;
}

static int run_rank(const sg_transport *transport, void *user) {
    float x[OUTSIDE_X_LOCAL_NUMEL] = {0};
    sg_kernel kernel = {"exp", rank_of_each, 0};
    sg_options options = {transport, &kernel, 1, .user = user};
    sg_context *context = sg_create(&outside_plan, &options, NULL);
    bool ran = context && !sg_attach(context, OUTSIDE_X, x, sizeof x) && !sg_allocate(context) &&
               !sg_run(context);
    if (ran && transport->rank == 0)
        printf("%d %g\n", OUTSIDE_X_LOCAL_0,
               ((float *)sg_data(context, OUTSIDE_Y))[OUTSIDE_Y_GLOBAL_0 - 1]);
    sg_destroy(context);
    return !ran;
}

int main(void) {
    return sg_threads_run(OUTSIDE_WORLD_SIZE, run_rank, NULL);
}
