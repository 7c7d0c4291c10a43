#include "import/pt2/guards.h"

#include "base/numbers.h"
#include "import/pt2/terms.h"

#include <inttypes.h>
#include <string.h>

enum {
    BUDGET = 1 << 24,    // instructions, or a fraction of a second
    LARGEST_STEP = 4096, // that is tried, beside the hint itself
};

// `*failed` is the first condition that does not always hold.
static Truth all_hold(const Guards *guards, SizeChoices *choices, int64_t *budget,
                      const Condition **failed) {
    EACH (condition, guards->conditions) {
        Truth truth = condition_holds(*failed = condition, choices, budget);
        if (truth != ALWAYS)
            return truth;
    }
    return ALWAYS;
}

// The symbols as they are marked now.
static void choose_as_marked(const Program *program, SizeChoices *choices) {
    EACH (entry, program->sizes.symbols) {
        const Symbol *symbol = *entry;
        int64_t step = symbol->varies ? symbol->multiple_of : symbol->hint;
        choices[symbol->index] =
            (SizeChoices){step, 1, symbol->varies ? symbol->max / step : 1, symbol->index};
    }
}

static bool is_about_data(const SymbolicSize *size) {
    EACH (symbol, size->symbols)
        if (!(*symbol)->input && !(*symbol)->hint)
            return true;
    return false;
}

// PyTorch traces every size as if it were at least 2, yet runs the export on smaller ones, so a
// lower bound of 2 says nothing.
static Strings conditions_of(const Program *program) {
    Arena *arena = program->arena;
    Strings texts = {0};
    EACH (entry, program->sizes.symbols) {
        const Symbol *symbol = *entry;
        if (symbol->hint > 0 && symbol->lower > 2)
            PUSH(arena, texts,
                 arena_format(arena, "Symbol('%s') >= %" PRId64, symbol->id, symbol->lower));
        if (symbol->hint > 0 && symbol->upper > 0)
            PUSH(arena, texts,
                 arena_format(arena, "Symbol('%s') <= %" PRId64, symbol->id, symbol->upper));
    }
    EACH (code, program->guards_code)
        PUSH(arena, texts, *code);
    EACH (node, program->nodes) {
        const Term *claim = (*node)->args.count ? &(*node)->args.at->term : NULL;
        if (strcmp((*node)->op, "_assert_scalar") == 0 && claim && claim->kind == TERM_SIZE &&
            claim->size->text && !is_about_data(claim->size))
            PUSH(arena, texts, claim->size->text);
    }
    return texts;
}

Guards *guards_read(Arena *arena, const Program *program) {
    Guards *guards = NEW(arena, Guards);
    guards->budget = BUDGET;
    EACH (entry, program->sizes.symbols) {
        const Symbol *symbol = *entry;
        Dimension dimension = {
            arena_format(arena, "%s", symbol->name), arena_format(arena, "%s", symbol->input->name),
            symbol->dim, symbol->input->type->sizes[symbol->dim]->factor, .hint = symbol->hint};
        PUSH(arena, guards->dimensions, dimension);
    }
    Map arguments = {0}, seen = {0};
    EACH (arg, program->arguments)
        *map_name_slot(program->arena, &arguments, arg->name) = arg;
    SizeChoices *examples = NEW_ARRAY(program->arena, SizeChoices, guards->dimensions.count);
    choose_as_marked(program, examples);
    Strings texts = conditions_of(program);
    EACH (text, texts) {
        Condition condition;
        // One that the example inputs fail has been misread.
        if (!condition_parse(arena, program, &arguments, *text, &condition) ||
            condition_holds(&condition, examples, &guards->budget) != ALWAYS) {
            guards->unread = clean_name(arena, *text, strlen(*text));
            continue;
        }
        void **slot = map_name_slot(program->arena, &seen, condition.text);
        if (!*slot)
            PUSH(arena, guards->conditions, condition);
        *slot = guards;
    }
    return guards;
}

// A run-time size goes from its `multiple_of` up, so that also serves as its minimum.
void guards_limit(const Program *program, Symbol *symbol) {
    Guards *guards = program->guards;
    SizeChoices *choices = NEW_ARRAY(program->arena, SizeChoices, guards->dimensions.count);
    const Condition *failed;
    const int64_t hint = symbol->hint, maxima[] = {max_of(symbol->upper, hint), hint};
    for (size_t i = 0; i < COUNT_OF(maxima); i++) {
        for (int64_t step = 1; step <= min_of(hint, LARGEST_STEP); step++) {
            if (hint % step)
                continue;
            symbol->multiple_of = step;
            symbol->max = maxima[i] / step * step;
            choose_as_marked(program, choices);
            if (symbol->max > step && all_hold(guards, choices, &guards->budget, &failed) == ALWAYS)
                return;
        }
    }
    symbol->max = symbol->multiple_of = hint;
    guards->dimensions.at[symbol->index].is_stuck = hint > 1;
}

static const Tensor *input_of(const Graph *graph, const Dimension *dimension) {
    const Tensor *input = map_find_name(&graph->names, dimension->input);
    return input && dimension->hint > 0 && dimension->dim < input->shape->dim_count ? input : NULL;
}

// From the inputs' shapes, which show every way of changing a size.
static SizeChoices *choose_as_planned(const Guards *guards, const Graph *graph) {
    SizeChoices *choices = NEW_ARRAY(graph->arena, SizeChoices, guards->dimensions.count);
    SizeChoices **leaders = NEW_ARRAY(graph->arena, SizeChoices *, graph->run_sizes.count);
    for (size_t i = 0; i < guards->dimensions.count; i++) {
        const Dimension *dimension = &guards->dimensions.at[i];
        const Tensor *input = input_of(graph, dimension);
        const RunSize *size = input ? input->shape->varies[dimension->dim] : NULL;
        int64_t largest =
            input ? input->shape->dims[dimension->dim] / dimension->factor : dimension->hint;
        int64_t count = size ? size->max / size->multiple_of : 1;
        if (size && !leaders[size->index])
            leaders[size->index] = &choices[i];
        choices[i] = (SizeChoices){largest / count, 1, count,
                                   size ? (size_t)(leaders[size->index] - choices) : i};
    }
    return choices;
}

static bool fail_guard(const Guards *guards, const Graph *graph, Diag *diag,
                       const Condition *failed, const SizeChoices *choices, Truth truth) {
    Text values = {.arena = diag->arena};
    bool *shown = NEW_ARRAY(diag->arena, bool, guards->dimensions.count);
    Source source = NOWHERE;
    EACH (instruction, failed->code) {
        size_t i = instruction->symbol;
        if (instruction->operation != PUSH_SYMBOL || shown[i])
            continue;
        const Tensor *input = input_of(graph, &guards->dimensions.at[i]);
        source = input ? input->source : source;
        shown[i] = true;
        text_format(&values, "%s`%s` is %" PRId64, values.count ? " and " : "",
                    guards->dimensions.at[i].name,
                    choices[i].step * choices[choices[i].leader].first);
    }
    if (truth == UNDECIDED)
        fail(diag, source, TAG_LIMIT,
             "the run-time sizes have too many values to check the export on");
    else
        fail(diag, source, TAG_SHAPE, "the export does not hold where %s", text_string(&values));
    diag_note(diag, "it holds only where %s", failed->text);
    return diag_help(diag,
                     "change the size, or its `max` and `multiple_of`, or export the model again");
}

bool guards_check(const Guards *guards, const Graph *graph, Diag *diag) {
    SizeChoices *choices = choose_as_planned(guards, graph);
    const Condition *failed;
    Truth truth = all_hold(guards, choices, &(int64_t){BUDGET}, &failed);
    if (truth != ALWAYS)
        return fail_guard(guards, graph, diag, failed, choices, truth);
    EACH (dimension, guards->dimensions) {
        const Tensor *input = dimension->is_stuck ? input_of(graph, dimension) : NULL;
        const RunSize *size = input ? input->shape->varies[dimension->dim] : NULL;
        if (!size || size->max != dimension->hint || size->multiple_of != size->max)
            continue;
        warn(diag, input->source, TAG_UNSUPPORTED,
             "the export's guards leave `%s` no value but %" PRId64 ", as in the example inputs",
             dimension->name, dimension->hint);
        diag_help(diag, "give it a number, or a `max` and a `multiple_of` that meet them; "
                        "`shardgen import` lists them");
    }
    return true;
}
