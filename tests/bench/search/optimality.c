// Compares the search with exhaustive search on seeded random graphs.
// Usage: bench_optimality [COUNT [FIRST_SEED]]; with a seed, it prints the graphs that miss by 1%.
#include "front/load.h"
#include "support/exhaustive.h"
#include "support/random_plan.h"

#include <stdlib.h>
#include <string.h>

static const double WORK = 1e6;

typedef struct Tally {
    long compared, missed, missed_badly;
    size_t ops;
    double worst;
} Tally;

static void compare(uint64_t seed, PlanRecipe recipe, bool prints_misses, Tally *tally) {
    Arena *arena = arena_new();
    Diag diag = {.arena = arena};
    const char *text = random_plan(arena, &(Random){seed}, recipe);
    Job *job = job_load_text(arena, &diag, "random.yaml", text, strlen(text), &(LoadOptions){0});
    Comparison comparison;
    if (job && compare_with_exhaustive(job, WORK, &comparison)) {
        double excess = comparison.found / comparison.optimum - 1;
        tally->compared++;
        tally->ops += comparison.ops;
        tally->missed += excess > 1e-4;
        tally->missed_badly += excess > 0.01;
        tally->worst = excess > tally->worst ? excess : tally->worst;
        if (excess > 0.01 && prints_misses)
            fprintf(stderr, "# seed %lu: %.1f%% over\n%s\n", (unsigned long)seed, 100 * excess,
                    text);
    }
    arena_free(arena);
}

int main(int argc, char **argv) {
    static const PlanRecipe recipes[] = {
        {.most_ops = 16, .most_axes = 1, .scale = 128},
        {.most_ops = 6, .most_axes = 1, .scale = 128, .backward = true},
        {.most_ops = 8, .most_axes = 2, .scale = 128},
        {.most_ops = 3, .most_axes = 2, .scale = 128, .backward = true},
        {.most_ops = 5, .most_axes = 3, .scale = 128},
    };
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    long first = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    puts("| Axes, at most | Pass | Graphs | Mean ops | Over by 0.01% | Over by 1% | Worst |\n"
         "|---|---|---|---|---|---|---|");
    for (const PlanRecipe *recipe = recipes; recipe < recipes + COUNT_OF(recipes); recipe++) {
        Tally tally = {0};
        for (long seed = first; seed < first + count; seed++)
            compare((uint64_t)seed, *recipe, argc > 2, &tally);
        printf("| %d | %s | %ld of %ld | %.1f | %ld | %ld | %.2f%% |\n", recipe->most_axes,
               recipe->backward ? "training" : "forward", tally.compared, count,
               (double)tally.ops / (double)tally.compared, tally.missed, tally.missed_badly,
               100 * tally.worst);
    }
    return 0;
}
