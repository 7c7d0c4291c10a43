// Plans for five ranks, and prints the size of the last one's shard of x.
#include <shardgen/planner.h>
#include <shardgen/query.h>
#include <stdio.h>

// The generator has a function of this name too.
int fail(const sg_error *error) {
    return puts(error->message);
}

int main(void) {
    sg_error error;
    sg_view view;
    const sg_plan *plan = sg_plan_make("plan.yaml", (const char *[]){"tp=5"}, 1, &error);
    if (!plan)
        return fail(&error);
    sg_view_init(&view, plan, 4);
    printf("%d\n", (int)sg_shard(&view, sg_find_tensor(plan, "x")).numel);
    sg_plan_free(plan);
    return 0;
}
