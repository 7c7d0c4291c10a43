// Habits from other tools get a message that names the cause.
#include "support/load.h"

#include <criterion/criterion.h>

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
