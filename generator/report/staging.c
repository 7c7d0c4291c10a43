#include "report/staging.h"

#include "base/numbered.h"
#include "transform/blocks.h"

#include <stdlib.h>
#include <string.h>

void staging_add(Staging *staging, const char *block, int rank) {
    void **slot = map_name_slot(staging->arena, &staging->ranks, block);
    if (!*slot)
        *slot = arena_copy(staging->arena, &rank, sizeof rank);
}

int staging_rank(const Staging *staging, const char *name) {
    int32_t index;
    size_t length;
    const char *number = staging->axis < 0 ? NULL : name_next_number(name, &index, &length);
    const int *rank =
        number ? map_find(&staging->ranks, name, (size_t)(number - name) + length) : NULL;
    return rank ? *rank : -1;
}

const char *staged_text(Staging *staging, const char *name, const Layout *layout) {
    static const char *const relative[] = {"On(*-1)", "On(*)", "On(*+1)"};
    Arena *arena = staging->arena;
    int rank = staging_rank(staging, name);
    const int *holders = rank < 0 ? NULL : layout->at[staging->axis].holders;
    const char *own = holders && holders[1] < 0 && abs(*holders - rank) <= 1
                          ? relative[*holders - rank + 1]
                          : NULL;
    const void *key[] = {layout, own};
    void **slot = map_slot(arena, &staging->spellings, key, sizeof key);
    if (*slot)
        return *slot;
    Text text = {.arena = arena};
    for (int axis = 0; own && axis < layout->mesh->axis_count; axis++)
        text_format(&text, "%s%s%s", axis ? ", " : "[",
                    axis == staging->axis ? own : placement_text(arena, &layout->at[axis]),
                    axis + 1 == layout->mesh->axis_count ? "]" : "");
    const char *spelled = own ? text.at : layout_text(arena, layout);
    return *slot = (void *)map_intern(arena, &staging->texts, spelled, strlen(spelled) + 1);
}

const char *unstaged_text(Arena *arena, const char *text, int rank) {
    const char *star = strchr(text, '*');
    int offset = !strncmp(star, "*+1)", 4) - !strncmp(star, "*-1)", 4);
    return arena_format(arena, "%.*s%d%s", (int)(star - text), text, rank + offset,
                        star + (offset ? 3 : 1));
}

const Strings *stage_contents(Arena *arena, const Plan *plan) {
    const Graph *graph = plan->graph;
    const PipelineStage *stages = plan->timetable.stages;
    Strings *contents = NEW_ARRAY(arena, Strings, plan->timetable.stage_count);
    bool *is_begun = NEW_ARRAY(arena, bool, graph->scopes.list.count);
    int next = 0, stage = 0;
    EACH (op, graph->ops) {
        if (!stages || (*op)->phase != PHASE_FORWARD || (*op)->block != next)
            continue;
        const Scope *scope = (*op)->results.at[0]->scope;
        const Tensor *result = map_find(&graph->names, scope->path, scope->length);
        bool ends_here = !result || !result->producer || result->producer->block == next;
        const char *name = ends_here ? scope_name(arena, scope) : op_id(*op);
        if (block_is_layer(graph, next) && !is_begun[scope->layer->index]) {
            is_begun[scope->layer->index] = true;
            name = scope_name(arena, scope->layer);
        }
        stage += next++ == stages[stage].first + stages[stage].count;
        PUSH(arena, contents[stage], name);
    }
    return contents;
}

Staging plan_staging(Arena *arena, const Plan *plan) {
    Staging staging = {arena, .axis = plan->job->constraints.pipeline.axis};
    const Strings *contents = stage_contents(arena, plan);
    for (int stage = 0; stage < plan->timetable.stage_count; stage++)
        EACH (block, contents[stage])
            staging_add(&staging, *block, plan->timetable.stages[stage].rank);
    return staging;
}

Folder staging_folder(const Staging *staging) {
    Folder folder = folder_new(staging->arena);
    folder.joins_runs = staging->axis >= 0;
    return folder;
}

Strings folded_names(Arena *arena, Strings names) {
    Strings folded = {0};
    Folder folder = folder_new(arena);
    EACH (name, names) {
        folder_start(&folder, *name, NULL);
        folder_end(&folder);
    }
    Folds folds = folder_finish(&folder);
    EACH (fold, folds)
        PUSH(arena, folded, fold_name(arena, fold));
    return folded;
}

const char *contents_text(Arena *arena, Strings folded) {
    enum { MOST_NAMED = 3 };
    if (folded.count > MOST_NAMED)
        return arena_format(arena, "%s + … + %s", folded.at[0], folded.at[folded.count - 1]);
    Text text = {.arena = arena};
    EACH (name, folded)
        text_format(&text, "%s%s", text.count ? " + " : "", *name);
    return text_string(&text);
}
