// Dinic's algorithm: number the nodes by their distance from the source, fill paths that go one
// further at each arc, and repeat until the sink is out of reach. What is still in reach is the
// cut.
#include "base/min_cut.h"

#include "base/numbers.h"

#include <string.h>

Network network_new(Arena *arena, int node_count) {
    Network network = {arena, node_count, .last_arcs = NEW_ARRAY(arena, int, node_count)};
    memset(network.last_arcs, -1, (size_t)node_count * sizeof(int));
    return network;
}

void network_add(Network *network, int from, int to, int64_t capacity) {
    PUSH(network->arena, network->arcs, (Arc){to, network->last_arcs[from], capacity});
    PUSH(network->arena, network->arcs, (Arc){from, network->last_arcs[to], 0});
    network->last_arcs[from] = (int)network->arcs.count - 2;
    network->last_arcs[to] = (int)network->arcs.count - 1;
}

// The source is at 1, and what cannot be reached at 0.
static void find_distances(const Network *network, int *distances, int *queue) {
    const Arc *arcs = network->arcs.at;
    memset(distances, 0, (size_t)network->node_count * sizeof(int));
    distances[queue[0] = CUT_SOURCE] = 1;
    for (int head = 0, count = 1; head < count; head++)
        for (int a = network->last_arcs[queue[head]]; a >= 0; a = arcs[a].next)
            if (arcs[a].spare && !distances[arcs[a].to] && queue[head] != CUT_SINK)
                distances[queue[count++] = arcs[a].to] = distances[queue[head]] + 1;
}

// `untried` has each node's next arc, and `path` room for the arcs of one path. Paths of all
// lengths are filled in one go, which takes far fewer rounds where the graph is many separate
// parts.
static void fill_paths(Network *network, const int *distances, int *untried, int *path) {
    Arc *arcs = network->arcs.at;
    for (int node = CUT_SOURCE, length = 0;;) {
        int a = untried[node];
        if (node == CUT_SINK) {
            int64_t flow = UNCUTTABLE;
            for (int i = 0; i < length; i++)
                flow = min_of(flow, arcs[path[i]].spare);
            for (int i = 0; i < length; i++) {
                arcs[path[i]].spare -= flow;
                arcs[path[i] ^ 1].spare += flow;
            }
            node = CUT_SOURCE;
            length = 0;
        } else if (a < 0 && !length) {
            return;
        } else if (a < 0) {
            node = arcs[path[--length] ^ 1].to;
            untried[node] = arcs[untried[node]].next;
        } else if (arcs[a].spare &&
                   (arcs[a].to == CUT_SINK || distances[arcs[a].to] == distances[node] + 1)) {
            node = arcs[path[length++] = a].to;
        } else {
            untried[node] = arcs[a].next;
        }
    }
}

const bool *network_cut(Network *network) {
    size_t count = (size_t)network->node_count;
    int *distances = NEW_ARRAY(network->arena, int, 3 * count), *untried = distances + count;
    for (int *path = untried + count;
         find_distances(network, distances, path), distances[CUT_SINK];) {
        memcpy(untried, network->last_arcs, count * sizeof(int));
        fill_paths(network, distances, untried, path);
    }
    bool *is_near = NEW_ARRAY(network->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        is_near[i] = distances[i];
    return is_near;
}
