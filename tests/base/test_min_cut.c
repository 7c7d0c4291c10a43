#include "base/min_cut.h"
#include "support/fixture.h"
#include "support/random.h"

ARENA_SUITE(min_cut);

enum { NODES = 8 };

static int64_t cost_of(int capacities[NODES][NODES], unsigned near) {
    int64_t cost = 0;
    for (int from = 0; from < NODES; from++)
        for (int to = 0; to < NODES; to++)
            cost += near >> from & ~near >> to & 1 ? capacities[from][to] : 0;
    return cost;
}

Test(min_cut, is_the_cheapest_of_all_cuts_and_the_nearest_of_those) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        Random random = {seed};
        Network network = network_new(arena, NODES);
        int capacities[NODES][NODES] = {0};
        for (int i = 0; i < 24; i++) {
            int from = random_between(&random, 0, NODES - 1),
                to = random_between(&random, 0, NODES - 1);
            int capacity = random_between(&random, 0, 5);
            capacities[from][to] += capacity;
            network_add(&network, from, to, capacity);
        }
        const bool *is_near = network_cut(&network);
        unsigned found = 0;
        for (int node = 0; node < NODES; node++)
            found |= (unsigned)is_near[node] << node;
        cr_assert_eq(found & 3, 1);
        for (unsigned near = 1; near < 1 << NODES; near += 4)
            cr_assert_geq(cost_of(capacities, near),
                          cost_of(capacities, found) + ((near & found) != found), "seed %d",
                          (int)seed);
    }
}
