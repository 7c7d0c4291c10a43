#include "support/load.h"

#include "support/scratch.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

const char *diag_text(const Diag *diag) {
    char *printed;
    size_t size;
    FILE *out = open_memstream(&printed, &size);
    diag_print(diag, out);
    fclose(out);
    const char *text = arena_string(diag->arena, printed, size);
    free(printed);
    return text;
}

Job *load_plan(Arena *arena, const char *text) {
    Diag diag = {.arena = arena};
    Job *job = job_load_text(arena, &diag, "plan.yaml", text, strlen(text), &(LoadOptions){0});
    cr_assert(job, "%s", diag_text(&diag));
    keep_for_schema(arena, text);
    return job;
}

const char *load_error(Arena *arena, const char *text) {
    Diag diag = {.arena = arena};
    Job *job = job_load_text(arena, &diag, "plan.yaml", text, strlen(text), &(LoadOptions){0});
    cr_assert(!job && diag.list.count, "this plan should be refused:\n%.2000s", text);
    return diag_text(&diag);
}

Tensor *tensor_named(const Job *job, const char *name) {
    Tensor *tensor = map_find_name(&job->graph->names, name);
    cr_assert(tensor, "no tensor is named %s", name);
    return tensor;
}

void assert_plans_refused(const char *before, const Refusal *refusals, size_t count) {
    Arena *arena = arena_new();
    for (size_t i = 0; i < count; i++) {
        const char *said = load_error(arena, arena_format(arena, "%s%s", before, refusals[i].plan));
        for (size_t j = 0; j < COUNT_OF(refusals[i].parts) && refusals[i].parts[j]; j++)
            cr_expect(strstr(said, refusals[i].parts[j]), "no `%s` in:\n%s", refusals[i].parts[j],
                      said);
    }
    arena_free(arena);
}

const char *repeated(Arena *arena, const char *piece, size_t count) {
    Text text = {.arena = arena};
    while (count--)
        text_add(&text, piece);
    return text_string(&text);
}
