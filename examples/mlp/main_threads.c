// Runs the model with a thread for each rank.
#include "mlp.h"
#include "model.h"

#include <shardgen/threads.h>

int main(void) {
    model_prepare();
    return sg_threads_run(MLP_WORLD_SIZE, model_run, NULL) != 0;
}
