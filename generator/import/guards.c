// The sizes for which an export holds. It has only the branches that the example inputs took, and
// says where those are right in its guards.
//
// A run-time size takes every multiple of its `multiple_of` from its `min` to its `max`, so the
// guards must hold on all of those. With a hint of 8 and the guards `n >= 3`, `n <= 16` and
// `n % 2 == 0`, the default is {min: 4, max: 16, multiple_of: 2}. The plan may redefine that, so
// the guards are decided again on the sizes that its graph ends up with.
#include "base/numbers.h"
#include "import/passes.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_STEP = 4096 }; // that is tried, beside the hint itself

// `*failed` is the first guard that does not always hold.
static Truth all_hold(const ImportModel *model, SizeChoices *choices, int64_t *budget,
                      const Condition **failed) {
    EACH (guard, model->guards) {
        Truth truth = condition_holds(*failed = guard, choices, budget);
        if (truth != ALWAYS)
            return truth;
    }
    return ALWAYS;
}

// The symbols as they are marked now.
static void choose_as_marked(const ImportModel *model, SizeChoices *choices) {
    for (size_t i = 0; i < model->symbols.count; i++) {
        const Symbol *symbol = model->symbols.at[i];
        const RunSize *size = &symbol->size;
        choices[i] = symbol->varies
                         ? (SizeChoices){size->multiple_of, size->min / size->multiple_of,
                                         size->max / size->multiple_of, i}
                         : (SizeChoices){symbol->hint, 1, 1, i};
    }
}

static const char *with_names(const ImportModel *model, const Condition *guard) {
    Text text = {.arena = model->arena};
    const char *rest = guard->text;
    EACH (instruction, guard->code) {
        if (instruction->operation != PUSH_SYMBOL)
            continue;
        size_t length = strcspn(rest, SYMBOL_MARK);
        text_bytes(&text, rest, length);
        text_add(&text, model->symbols.at[instruction->symbol]->size.name);
        rest += length + 1;
    }
    text_add(&text, rest);
    return text.at;
}

const char *guards_prepare(ImportModel *model, int64_t *budget) {
    SizeChoices *hints = NEW_ARRAY(model->arena, SizeChoices, model->symbols.count);
    choose_as_marked(model, hints);
    const char *unread = NULL;
    Map seen = {0};
    size_t kept = 0;
    EACH (guard, model->guards) {
        // One that the example inputs fail has been misread.
        if (!guard->code.count || condition_holds(guard, hints, budget) != ALWAYS) {
            unread = guard->original;
            continue;
        }
        guard->text = with_names(model, guard);
        void **slot = map_name_slot(model->arena, &seen, guard->text);
        if (!*slot)
            model->guards.at[kept++] = *guard;
        *slot = model;
    }
    model->guards.count = kept;
    return unread;
}

static bool hold_from(const ImportModel *model, Symbol *symbol, int64_t steps, SizeChoices *choices,
                      int64_t *budget) {
    const Condition *failed;
    symbol->size.min = steps * symbol->size.multiple_of;
    choose_as_marked(model, choices);
    return all_hold(model, choices, budget, &failed) == ALWAYS;
}

// Sets the least `min` from which the guards hold. False unless that leaves the hint and more.
static bool find_min(const ImportModel *model, Symbol *symbol, SizeChoices *choices,
                     int64_t *budget) {
    int64_t fails = 0, holds = symbol->hint / symbol->size.multiple_of;
    if (!hold_from(model, symbol, holds, choices, budget))
        return false;
    for (int64_t tried = 1; holds - fails > 1; tried = fails + (holds - fails) / 2)
        *(hold_from(model, symbol, tried, choices, budget) ? &holds : &fails) = tried;
    symbol->size.min = holds * symbol->size.multiple_of;
    return symbol->size.min < symbol->size.max;
}

void guards_limit(const ImportModel *model, Symbol *symbol, int64_t *budget) {
    SizeChoices *choices = NEW_ARRAY(model->arena, SizeChoices, model->symbols.count);
    RunSize *size = &symbol->size;
    const int64_t hint = symbol->hint, maxima[] = {max_of(symbol->upper, hint), hint};
    for (size_t i = 0; i < COUNT_OF(maxima); i++) {
        for (int64_t step = 1; step <= min_of(hint, LARGEST_STEP); step++) {
            size->multiple_of = step;
            size->max = maxima[i] / step * step;
            if (hint % step == 0 && find_min(model, symbol, choices, budget))
                return;
        }
    }
    size->min = size->max = size->multiple_of = hint;
    symbol->is_stuck = hint > 1;
}

static const Tensor *input_of(const Graph *graph, const Symbol *symbol) {
    const Tensor *input = map_find_name(&graph->names, symbol->input->name);
    return input && symbol->hint > 0 && symbol->dim < input->shape->dim_count ? input : NULL;
}

// The run-time size that the symbol's dimension is a multiple of, if any.
static const RunSize *size_behind(const Tensor *input, const Symbol *symbol) {
    const Formula *formula = input ? input->shape->varies[symbol->dim] : NULL;
    const sg_term *term = formula && formula->table.term_count == 1 ? formula->table.terms : NULL;
    return term && term->degree == 1 ? formula->sizes->at[term->sizes[0]] : NULL;
}

// From the inputs' shapes, which show every way of changing a size. A symbol that follows a longer
// formula is taken to vary on its own, within that one's bounds.
static SizeChoices *choose_as_planned(const ImportModel *model, const Graph *graph) {
    SizeChoices *choices = NEW_ARRAY(graph->arena, SizeChoices, model->symbols.count);
    SizeChoices **leaders = NEW_ARRAY(graph->arena, SizeChoices *, graph->run_sizes.count);
    for (size_t i = 0; i < model->symbols.count; i++) {
        const Symbol *symbol = model->symbols.at[i];
        const Tensor *input = input_of(graph, symbol);
        const RunSize *size = size_behind(input, symbol);
        int64_t factor = input ? symbol->input->type->sizes[symbol->dim]->factor : 1;
        Size dim = input ? size_in(input->shape, symbol->dim) : fixed_size(symbol->hint);
        int64_t step = max_of(size_grain(dim) / factor, 1);
        choices[i] =
            (SizeChoices){step, least_size(dim) / factor / step, dim.value / factor / step, i};
        if (!size)
            continue;
        int64_t last = size->max / size->multiple_of;
        leaders[size->index] = leaders[size->index] ? leaders[size->index] : &choices[i];
        choices[i] = (SizeChoices){dim.value / factor / last, size->min / size->multiple_of, last,
                                   (size_t)(leaders[size->index] - choices)};
    }
    return choices;
}

static bool fail_guard(const ImportModel *model, const Graph *graph, Diag *diag,
                       const Condition *failed, const SizeChoices *choices, Truth truth) {
    Text values = {.arena = diag->arena};
    bool *shown = NEW_ARRAY(diag->arena, bool, model->symbols.count);
    Source source = NOWHERE;
    EACH (instruction, failed->code) {
        size_t i = instruction->symbol;
        if (instruction->operation != PUSH_SYMBOL || shown[i])
            continue;
        const Tensor *input = input_of(graph, model->symbols.at[i]);
        source = input ? input->source : source;
        shown[i] = true;
        text_format(&values, "%s`%s` is %" PRId64, values.count ? " and " : "",
                    model->symbols.at[i]->size.name,
                    choices[i].step * choices[choices[i].leader].first);
    }
    if (truth == UNDECIDED)
        fail(diag, source, TAG_LIMIT,
             "the run-time sizes have too many values to check the export on");
    else
        fail(diag, source, TAG_SHAPE, "the export does not hold where %s", text_string(&values));
    diag_note(diag, "it holds only where %s", failed->text);
    return diag_help(
        diag, "change the size, or its `min`, `max` and `multiple_of`, or export the model again");
}

bool guards_check(const ImportModel *model, const Graph *graph, Diag *diag) {
    SizeChoices *choices = choose_as_planned(model, graph);
    const Condition *failed;
    Truth truth = all_hold(model, choices, &(int64_t){GUARD_BUDGET}, &failed);
    if (truth != ALWAYS)
        return fail_guard(model, graph, diag, failed, choices, truth);
    EACH (each, model->symbols) {
        const Symbol *symbol = *each;
        const Tensor *input = symbol->is_stuck ? input_of(graph, symbol) : NULL;
        const RunSize *size = size_behind(input, symbol);
        if (!size || size->max != symbol->hint || size->multiple_of != size->max)
            continue;
        warn(diag, input->source, TAG_UNSUPPORTED,
             "the export's guards leave `%s` no value but %" PRId64 ", as in the example inputs",
             symbol->size.name, symbol->hint);
        diag_help(diag, "give it a number, or a `max` and a `multiple_of` that meet them; "
                        "`shardgen import` lists them");
    }
    return true;
}
