#include "report/trained.h"

#include "base/units.h"
#include "report/route_text.h"

#include <inttypes.h>
#include <string.h>

// The update's tensors are named after their parameter: `w.master`, `w.update.m`, `w~next`.
static const Tensor *namesake(const Graph *graph, const char *name) {
    for (size_t length = strlen(name); length--;) {
        const Tensor *found =
            strchr(".~", name[length]) ? map_find(&graph->names, name, length) : NULL;
        if (found && found->role == SG_PARAM && found->gradient)
            return found;
    }
    return NULL;
}

const Tensor **trained_parameters(Arena *arena, const Plan *plan) {
    const Tensor **params = NEW_ARRAY(arena, const Tensor *, plan->tensors.count);
    EACH (entry, plan->tensors) {
        const Tensor *tensor = *entry;
        if (tensor->role == SG_PARAM && tensor->gradient)
            params[tensor->gradient->index] = tensor;
        if (tensor->producer ? tensor->producer->phase == PHASE_UPDATE : tensor->of_optimizer)
            params[tensor->index] = namesake(plan->graph, tensor->name);
    }
    return params;
}

bool follows_parameter(const Plan *plan, const Tensor *tensor, const Tensor *param) {
    return param && (tensor == param->gradient ||
                     (tensor->role == SG_STATE && plan->homes[tensor->index]->layout ==
                                                      plan->homes[param->gradient->index]->layout));
}

// Tensors or steps whose names differ only in their parameter, and which have the same `kind`.
typedef struct Tally {
    const char *first_name, *name, *kind;
    int64_t count, bytes;
    double seconds;
} Tally;

typedef struct Tallies {
    Arena *arena;
    Map by_key;
    VEC(Tally *) list;
} Tallies;

static Tally *tally_of(Tallies *tallies, const char *name, const Tensor *param, const char *kind) {
    Arena *arena = tallies->arena;
    bool has_prefix = param && strncmp(name, param->name, strlen(param->name)) == 0;
    const char *general =
        has_prefix ? arena_format(arena, "*%s", name + strlen(param->name)) : name;
    void **slot =
        map_name_slot(arena, &tallies->by_key, arena_format(arena, "%s %s", kind, general));
    if (!*slot) {
        *slot = arena_copy(arena, &(Tally){name, general, .kind = kind}, sizeof(Tally));
        PUSH(arena, tallies->list, *slot);
    }
    Tally *tally = *slot;
    tally->count++;
    return tally;
}

static void start_row(Table *table, const Tally *tally) {
    TABLE_ROW(table, tally->count > 1 ? tally->name : tally->first_name, tally->kind,
              arena_format(table->arena, "%" PRId64, tally->count));
}

void describe_followers(Page *page, const Plan *plan, const Tensor *const *params) {
    Arena *arena = page->out->arena;
    Tallies tallies = {.arena = arena};
    EACH (entry, plan->tensors) {
        const Tensor *tensor = *entry, *param = params[tensor->index];
        if (!follows_parameter(plan, tensor, param))
            continue;
        const char *name =
            tensor == param->gradient ? arena_format(arena, "%s.grad", param->name) : tensor->name;
        Tally *tally = tally_of(&tallies, name, param, sg_dtype_name(tensor->dtype));
        tally->bytes = saturating_add(tally->bytes, value_bytes(plan->homes[tensor->index]));
    }
    if (tallies.list.count)
        page_heading(page, "for each trained parameter, in its gradient's layout");
    Table table = {.arena = arena, .columns = "llrr"};
    TABLE_ROW(&table, "name", "type", "count", "per device");
    EACH (tally, tallies.list) {
        start_row(&table, *tally);
        TABLE_ROW(&table, bytes_text(arena, (*tally)->bytes));
    }
    page_table(page, &table);
}

void describe_update(Page *page, const Plan *plan, const Tensor *const *params) {
    Arena *arena = page->out->arena;
    Tallies tallies = {.arena = arena};
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (step->phase != PHASE_UPDATE)
            continue;
        const Tensor *tensor = step->outputs[0]->tensor;
        Tally *tally =
            tally_of(&tallies, step->id, tensor->role == SG_PARAM ? tensor : params[tensor->index],
                     step->move ? move_text(arena, step->move) : step->op->call->op_name);
        tally->bytes = saturating_add(tally->bytes, step->move ? step->move->bytes : 0);
        tally->seconds += step->seconds;
    }
    if (tallies.list.count)
        page_heading(page, "steps of the update, over all parameters");
    Table table = {.arena = arena, .columns = "llrrr"};
    TABLE_ROW(&table, "name", "does", "count", "traffic", "time");
    EACH (tally, tallies.list) {
        start_row(&table, *tally);
        TABLE_ROW(&table, (*tally)->bytes ? bytes_text(arena, (*tally)->bytes) : "",
                  (*tally)->seconds >= 1e-7 ? seconds_text(arena, (*tally)->seconds) : "");
    }
    page_table(page, &table);
}
