// Every example of every op, under every strategy that its rule allows, against the unsharded run.
#include "calls.h"
#include "forced.h"
#include "ops/def.h"
#include "shard/match.h"
#include "support/fixture.h"
#include "support/random.h"

ARENA_SUITE(strategies);

enum { PAIRS_PER_CALL = 3 };

typedef struct Subject {
    const char *call;
    Strategies strategies;
    const Op *op; // the last, of a call that becomes several
} Subject;

static Subject subject_on(Arena *scratch, const char *call, sg_mesh mesh) {
    Builder builder = new_builder(scratch);
    Graph *graph = builder.graph;
    const Job *job = job_on(graph, mesh);
    Example example = applied(&builder, call);
    deliver_results(graph, &example);
    return (Subject){
        call, {job, job->target, .arena = scratch}, graph->ops.at[graph->ops.count - 1]};
}

// The rule's own choices, and each factor cut in another way.
static Choices choices_along(Subject *subject, int axis, sg_placement other_cut) {
    const Rule *rule = subject->op->call->rule;
    Choices choices = choices_of_rule(&subject->strategies, rule, axis);
    Matcher matcher = matcher_new(&subject->strategies, rule);
    for (int factor = 0; other_cut.pieces && (size_t)factor < rule->factors.count; factor++)
        match_factor(&matcher, axis, factor, other_cut, &choices);
    for (int port = 0; port < rule->input_count + rule->result_count; port++)
        for (int dim = 0; dim < rule->ports.at[port].shape->dim_count; dim++) {
            sg_placement plain = {.pieces = 1, .block = 1, .copies = 1, .dim = other_cut.dim = dim};
            match_techniques(&matcher, axis, port, plain, &choices);
            if (other_cut.pieces)
                match_techniques(&matcher, axis, port, other_cut, &choices);
        }
    return choices;
}

// Returns whether the choices make a strategy.
static bool check(Subject *subject, const Choice *const *choices) {
    Arena *scratch = subject->strategies.arena;
    const Rule *rule = subject->op->call->rule;
    const Strategy *strategy = strategy_of(&subject->strategies, rule, choices);
    Text report = {.arena = scratch};
    if (!strategy)
        return false;
    if (verify_forced(&subject->strategies, subject->op, strategy, &report) == VERIFY_AGREES)
        return true;
    for (int port = 0; port < rule->input_count + rule->result_count; port++)
        text_format(&report, " %s", layout_text(scratch, strategy->layouts[port]));
    cr_expect_fail("%s: %s", subject->call, text_string(&report));
    return true;
}

// Three ranks cut most of the examples' sizes unevenly, and leave some shards empty.
Test(strategies, each_choice_on_one_axis_is_sound) {
    Strings calls = all_examples(arena);
    size_t checked = 0;
    EACH (call, calls) {
        Arena *scratch = arena_new();
        Subject subject = subject_on(scratch, *call, (sg_mesh){1, {3}, {"a"}, NULL});
        Choices choices = choices_along(&subject, 0, (sg_placement){0});
        EACH (choice, choices)
            if (*choice != choice_replicate(&subject.strategies))
                checked += check(&subject, choice);
        arena_free(scratch);
    }
    cr_assert_gt(checked, 2 * calls.count);
}

Test(strategies, zigzag_and_unequal_sizes_are_sound) {
    Strings calls = all_examples(arena);
    size_t checked = 0;
    EACH (call, calls) {
        Arena *scratch = arena_new();
        Subject subject = subject_on(scratch, *call, (sg_mesh){1, {2}, {"a"}, NULL});
        const Rule *rule = subject.op->call->rule;
        Matcher matcher = matcher_new(&subject.strategies, rule);
        Choices choices = {0};
        for (size_t f = 0; f < rule->factors.count; f++) {
            sg_placement cut = {.pieces = 1, .block = 1, .copies = 1};
            int64_t size = rule->factors.at[f].size;
            cut.zigzag = size > 3;
            if (!cut.zigzag && size)
                cut.ends =
                    sizes_intern(matcher.split.layouts, (int64_t[]){size / 3, size - size / 3}, 2);
            match_factor(&matcher, 0, (int)f, cut, &choices);
        }
        EACH (choice, choices)
            checked += check(&subject, choice);
        arena_free(scratch);
    }
    cr_assert_gt(checked, calls.count);
}

// A slip in a technique's script would only keep it from being chosen.
Test(strategies, every_technique_serves_some_example) {
    Strings calls = all_examples(arena);
    Map served = {0};
    EACH (call, calls) {
        Arena *scratch = arena_new();
        Subject subject = subject_on(scratch, *call, (sg_mesh){1, {3}, {"a"}, NULL});
        const Rule *rule = subject.op->call->rule;
        Choices choices = choices_along(&subject, 0, (sg_placement){0});
        EACH (choice, choices)
            if ((*choice)->technique && strategy_of(&subject.strategies, rule, choice))
                *map_slot(arena, &served, &rule->techniques.at[(*choice)->technique - 1].def,
                          sizeof(void *)) = arena;
        arena_free(scratch);
    }
    for (const OpFamily *const *family = op_families; *family; family++)
        EACH (def, **family)
            EACH (technique, def->techniques)
                cr_expect(!technique->splits || map_find(&served, &technique, sizeof technique),
                          "no example of %s can use `%s`", def->name, technique->name);
}

Test(strategies, choices_on_two_axes_are_sound_together) {
    static const sg_placement cuts[] = {{.pieces = 2, .block = 1, .copies = 1},
                                        {.pieces = 1, .block = 2, .copies = 1}};
    Strings calls = all_examples(arena);
    Random random = {1};
    size_t checked = 0;
    EACH (call, calls) {
        Arena *scratch = arena_new();
        Subject subject = subject_on(scratch, *call, (sg_mesh){2, {2, 2}, {"a", "b"}, NULL});
        Choices choices[] = {choices_along(&subject, 0, cuts[0]),
                             choices_along(&subject, 1, cuts[1])};
        for (int i = 0; i < PAIRS_PER_CALL; i++) {
            const Choice *pair[2];
            for (int axis = 0; axis < 2; axis++)
                pair[axis] =
                    choices[axis].at[random_between(&random, 0, (int)choices[axis].count - 1)];
            checked += check(&subject, pair);
        }
        arena_free(scratch);
    }
    cr_assert_gt(checked, calls.count);
}

// The tests above prove something only if a kernel cannot make up for a wrong rule. With no
// `spoil`, the steps lose their adjustments.
static void assert_caught(const char *call, void (*spoil)(Rule *rule)) {
    Subject subject = subject_on(arena, call, (sg_mesh){1, {3}, {"a"}, NULL});
    Rule *rule = (Rule *)subject.op->call->rule;
    if (spoil)
        spoil(rule);
    Choices choices = choices_along(&subject, 0, (sg_placement){0});
    bool caught = false;
    EACH (choice, choices) {
        Strategy *strategy = (Strategy *)strategy_of(&subject.strategies, rule, choice);
        if (!strategy)
            continue;
        strategy->adjustments = spoil ? strategy->adjustments : 0;
        caught |= verify_forced(&subject.strategies, subject.op, strategy,
                                &(Text){.arena = arena}) != VERIFY_AGREES;
    }
    cr_expect(caught, "a wrong rule for %s passes", call);
}

static void free_every_factor(Rule *rule) {
    EACH (factor, rule->factors)
        *factor = (Factor){.size = factor->size};
}

static void forget_addends(Rule *rule) {
    EACH (port, rule->ports)
        port->addend = false;
    EACH (linearity, rule->linearities)
        linearity->adds_scalar = false;
}

static void pass_sums(Rule *rule) {
    Linearity linearity = {.reductions = 1 << SG_SUM};
    PUSH(arena, linearity.inputs, 0);
    PUSH(arena, rule->linearities, linearity);
}

Test(strategies, a_wrong_rule_is_caught) {
    assert_caught("cumsum(f5x6, 1)", free_every_factor);
    assert_caught("softmax(f5x6, 1)", free_every_factor);
    assert_caught("flip(f5x6, 0)", free_every_factor);
    assert_caught("mean(f5x6, 1)", NULL);
    assert_caught("tril(f5x6)", NULL);
    assert_caught("embedding(i9, f7x4)", NULL);
    assert_caught("dropout(f5x6)", NULL);
    assert_caught("argmax(f5x6, 1)", NULL);
    assert_caught("scaled_dot_product_attention(f5x2, f5x2, f5x2, is_causal=true)", NULL);
    assert_caught("linear(f5x4, f6x4, f6)", forget_addends);
    assert_caught("add(f5x6, 1.5)", forget_addends);
    assert_caught("abs(f5x6)", pass_sums);
    assert_caught("pad(f5, [1, 1], value=2)", pass_sums);
}
