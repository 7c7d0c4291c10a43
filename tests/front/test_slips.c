// Habits from other tools get a message that names the cause.
#include "support/load.h"

#include <criterion/criterion.h>

// What a writer of YAML or JSON may make of a plan. The schema's test gets these too.
Test(slips, that_mean_one_thing_are_accepted) {
    Arena *arena = arena_new();
    const Job *job = load_plan(
        arena, "format: '1'\nname: 7\ndtype:\nmesh: {dp:2, tp: 2}\ndims: {B:4, T: {max: 4, "
               "multiple_of: null}}\n"
               "inputs: {x: {shape: 'B, T', dtype: null, layout: null, range: '0, 1'}}\n"
               "params: {0: {shape: [B], frozen: 'No'}, w: [B]}\nstate: {s: [B]}\n"
               "modules: {m: {inputs: a, rule: null, flops: null, ops: [b = a * 2], outputs: b}}\n"
               "ops: ['`1` = m(w)', 'on = sum(`0` * `1`)']\nupdates: {s: 1}\noutputs: [on, 1]\n"
               "layouts: {w: {tp: SS(0,2)}}\nstyles: {tp: [[w, replicate]], dp: null}\ncheckpoint: "
               "[w: 5]\n"
               "backward: {loss: on, wrt: null, dtype: null}\nmicrobatches:\nrecompute: 'no'\n"
               "optimizer: {kind: adamw, lr: null, betas: null, amsgrad: 'true', shard: null}\n"
               "strict: 'false'\nregather: 'off'\noverlap: 'YES'\n"
               "hardware: {device: null, memory: null, links: {dp: null}}");
    cr_expect(!job->constraints.regather && job->constraints.overlap && !job->constraints.strict);
    arena_free(arena);
}

Test(slips, are_named) {
    static const Refusal refusals[] = {
        {"ops: ['a, _ = max(x, 0)', 'b, _ = max(x, 1)']", {"`_1` and `_2`"}},
        {"params: {down-proj: [4]}\nops: [y = x * down-proj]", {"`down-proj` needs backticks"}},
        {"dims: {B: 8,192}", {"without commas"}},
        {"layouts: {x: {tp: colwise}}", {"goes in `styles`"}},
        {"layouts:\n  x: [PartitionSpec('tp', None)]", {"write it alone"}},
    };
    assert_plans_refused("mesh: {tp: 2}\ninputs: {x: [4, 4]}\noutputs: [x]\n", refusals,
                         COUNT_OF(refusals));
}
