#include "plan/planned.h"

#include "support/load.h"
#include "verify/verify.h"

#include <criterion/criterion.h>

Planned try_planning(const char *format, ...) {
    Arena *arena = arena_new();
    va_list args;
    va_start(args, format);
    const char *text = arena_vformat(arena, format, args);
    va_end(args);
    Diag diag = {.arena = arena};
    const Plan *plan = plan_job(load_plan(arena, text), &diag);
    return (Planned){arena, plan, diag_text(&diag)};
}

const char *layout_named(Planned planned, const char *tensor) {
    cr_assert(planned.plan, "%s", planned.said);
    size_t index = tensor_named(planned.plan->job, tensor)->index;
    return layout_text(planned.arena, planned.plan->homes[index]->layout);
}

const char *collectives_of(Planned planned) {
    cr_assert(planned.plan, "%s", planned.said);
    Text ids = {.arena = planned.arena};
    EACH (step, planned.plan->steps)
        if ((*step)->move && !move_is_local((*step)->move->kind))
            text_format(&ids, "%s%s", ids.count ? " " : "", (*step)->id);
    return text_string(&ids);
}

void assert_verifies(Planned planned) {
    cr_assert(planned.plan, "%s", planned.said);
    Diag diag = {.arena = planned.arena};
    Text report = {.arena = planned.arena};
    Verdict verdict = verify_plan(planned.plan, &(VerifyOptions){0}, &diag, &report);
    cr_assert_eq(verdict, VERIFY_AGREES, "%s%s", text_string(&report), diag_text(&diag));
}
