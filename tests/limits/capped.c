#include "limits/capped.h"

#include <criterion/criterion.h>

#ifdef SHARDGEN_SANITIZE
#define CAP ""
#else
#define CAP "ulimit -v 976562 && " // in KiB
#endif

Scratch scratch;

void set_up(void) {
    scratch = scratch_new();
}

void tear_down(void) {
    scratch_free(&scratch);
}

Outcome run_capped(const char *arguments) {
    return scratch_run(&scratch, CAP "shardgen %s", arguments);
}

void assert_past_limit(const char *plan, const char *limit) {
    scratch_write(&scratch, "plan.yaml", plan);
    Outcome outcome = run_capped("generate plan.yaml -o out");
    assert_refused(outcome, limit);
    assert_contains(outcome.err, "[limit]");
}

void assert_generates(const char *plan) {
    scratch_write(&scratch, "plan.yaml", plan);
    scratch_succeed(&scratch, CAP "shardgen generate plan.yaml -o out");
}

const char *numbered(const char *piece, int count) {
    Text text = {.arena = scratch.arena};
    for (int i = 0; i < count; i++)
        for (const char *at = piece; *at; at++)
            if (*at == '#' || *at == '%')
                text_int(&text, i + (*at == '%'));
            else
                text_char(&text, *at);
    return text_string(&text);
}
