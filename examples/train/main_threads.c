// Trains with a thread for each rank.
#include "loop.h"
#include "train.h"

#include <shardgen/threads.h>

int main(int argc, char **argv) {
    (void)argc;
    return sg_threads_run(TRAIN_WORLD_SIZE, train, argv);
}
