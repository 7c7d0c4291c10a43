// Exported mixtures of experts.
#include "pt2/archives.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(experts, .init = set_up, .fini = tear_down);

#define EP_PLAN                                                                                    \
    "mesh: {ep: 2}\nlayouts: {input: {ep: S(0)}}\n"                                                \
    "styles: {ep: {\"[012].weight\": grouped_gemm, \"[012].bias\": grouped_gemm, \"[012]\": "      \
    "ep_dispatch_experts}}\n"                                                                      \
    "ops: [loss = sum(output.0)]\nbackward: loss\n"

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

Test(experts, are_written_with_dispatch_and_combine) {
    static const char *const names[] = {"experts", "experts-decomposed"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = imported(names[i]);
        cr_assert(count_of(text, "dispatch(") == 3 && count_of(text, "combine(") == 3 &&
                      !strstr(text, "sort("),
                  "%s", text);
        assert_verifies(names[i], "experts", EP_PLAN);
    }
}

// At these sizes it would be quicker to gather all the tokens, once.
Test(experts, follow_their_ep_plan) {
    Diag diag = {.arena = scratch.arena};
    const Plan *plan = plan_job(load_plan(scratch.arena, including("experts", EP_PLAN)), &diag);
    int count = 0;
    cr_assert(plan, "%s", diag_text(&diag));
    EACH (step, plan->steps)
        count +=
            (*step)->move && (*step)->move->kind == SG_ALL_TO_ALL && (*step)->move->from->routed;
    cr_assert_eq(count, 3 * 4 - 1);
}

Test(experts, stay_as_exported_if_their_sort_is_needed_or_on_request) {
    cr_assert_eq(count_of(imported("experts-leaking"), "dispatch("), 0);
    const Job *job = load_plan(scratch.arena, including("experts", "techniques: false\n"));
    cr_assert_str_eq(tensor_named(job, "0.sort.1")->producer->call->op_name, "sort");
    assert_verifies("experts", "experts", EP_PLAN "techniques: false\n");
}

Test(experts, are_in_the_lock_with_their_capacity) {
    scratch_write(&scratch, "old.yaml", including("experts", EP_PLAN));
    scratch_write(&scratch, "new.yaml", including("experts", EP_PLAN "expert_capacity: 1.5\n"));
    scratch_succeed(&scratch, "shardgen generate old.yaml -o old --name net && shardgen generate "
                              "new.yaml -o new --name net && "
                              "shardgen diff new/net.lock new.yaml && ! shardgen diff old/net.lock "
                              "new/net.lock > diff.txt");
    assert_contains(scratch_read(&scratch, "diff.txt"), "by=expert, capacity=1.50");
}
