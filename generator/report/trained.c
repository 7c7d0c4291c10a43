#include "report/trained.h"

#include "base/units.h"
#include "estimate/rank_kinds.h"
#include "report/route_text.h"

#include <inttypes.h>
#include <math.h>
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

typedef struct Load {
    int64_t bytes;
    double seconds;
} Load;

// Tensors or steps whose names differ only in their parameter, and which have the same `kind`.
typedef struct Tally {
    const char *first_name, *name, *kind;
    int64_t count;
    Load *loads, most; // by kind of rank, and the greatest of those
} Tally;

typedef struct Tallies {
    Arena *arena;
    RankKinds ranks;
    Map by_key;
    VEC(Tally *) list;
} Tallies;

// `load` is that of each rank that holds `layout`.
static void count_in(Tallies *tallies, const char *name, const Tensor *param, const char *kind,
                     const Layout *layout, Load load) {
    Arena *arena = tallies->arena;
    bool has_prefix = param && strncmp(name, param->name, strlen(param->name)) == 0;
    const char *general =
        has_prefix ? arena_format(arena, "*%s", name + strlen(param->name)) : name;
    void **slot =
        map_name_slot(arena, &tallies->by_key, arena_format(arena, "%s %s", kind, general));
    if (!*slot) {
        Tally first = {name, general, kind, .loads = NEW_ARRAY(arena, Load, tallies->ranks.count)};
        *slot = arena_copy(arena, &first, sizeof first);
        PUSH(arena, tallies->list, *slot);
    }
    Tally *tally = *slot;
    tally->count++;
    for (size_t i = 0; i < tallies->ranks.count; i++) {
        Load *own = &tally->loads[i];
        if (!kind_holds(&tallies->ranks.at[i], layout))
            continue;
        *own = (Load){saturating_add(own->bytes, load.bytes), own->seconds + load.seconds};
        tally->most =
            (Load){max_of(tally->most.bytes, own->bytes), fmax(tally->most.seconds, own->seconds)};
    }
}

static void start_row(Table *table, const Tally *tally) {
    TABLE_ROW(table, tally->count > 1 ? tally->name : tally->first_name, tally->kind,
              arena_format(table->arena, "%" PRId64, tally->count));
}

void describe_followers(Page *page, const Plan *plan, const Tensor *const *params) {
    Arena *arena = page->out->arena;
    Tallies tallies = {arena, .ranks = rank_kinds(arena, plan)};
    EACH (entry, plan->tensors) {
        const Tensor *tensor = *entry, *param = params[tensor->index];
        if (!follows_parameter(plan, tensor, param))
            continue;
        const char *name =
            tensor == param->gradient ? arena_format(arena, "%s.grad", param->name) : tensor->name;
        const TensorValue *home = plan->homes[tensor->index];
        count_in(&tallies, name, param, sg_dtype_name(tensor->dtype), home->layout,
                 (Load){.bytes = value_bytes(home)});
    }
    if (tallies.list.count)
        page_heading(page, "for each trained parameter, in its gradient's layout");
    Table table = {.arena = arena, .columns = "llrr"};
    TABLE_ROW(&table, "name", "type", "count", "per device");
    EACH (tally, tallies.list) {
        start_row(&table, *tally);
        TABLE_ROW(&table, bytes_text(arena, (*tally)->most.bytes));
    }
    page_table(page, &table);
}

void describe_update(Page *page, const Plan *plan, const Tensor *const *params) {
    Arena *arena = page->out->arena;
    Tallies tallies = {arena, .ranks = rank_kinds(arena, plan)};
    EACH (entry, plan->steps) {
        const Step *step = *entry;
        if (step->phase != PHASE_UPDATE)
            continue;
        const Tensor *tensor = step->outputs[0]->tensor;
        count_in(&tallies, step->id, tensor->role == SG_PARAM ? tensor : params[tensor->index],
                 step->move ? move_text(arena, step->move) : step->op->call->op_name,
                 step->outputs[0]->layout,
                 (Load){step->move ? step->move->bytes : 0, step->seconds});
    }
    if (tallies.list.count)
        page_heading(page, "steps of the update, over all parameters");
    Table table = {.arena = arena, .columns = "llrrr"};
    TABLE_ROW(&table, "name", "does", "count", "traffic", "time");
    EACH (tally, tallies.list) {
        start_row(&table, *tally);
        TABLE_ROW(&table, (*tally)->most.bytes ? bytes_text(arena, (*tally)->most.bytes) : "",
                  (*tally)->most.seconds >= 1e-7 ? seconds_text(arena, (*tally)->most.seconds)
                                                 : "");
    }
    page_table(page, &table);
}
