#include "verify/verify.h"

#include "base/units.h"
#include "verify/budget.h"
#include "verify/compare.h"
#include "verify/data.h"
#include "verify/element.h"
#include "verify/precision.h"
#include "verify/rounds.h"
#include "verify/unsharded.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct Verifier {
    Trial trial;
    const Domain *domains;
    sg_checkpoint *data;
    const char *data_path;
    int round;
    int64_t *tried; // the sizes of each round so far
    bool has_state;
    Verdict verdict;
    Diag *diag;
    Text *report;
} Verifier;

// Goes on to the next round that has new sizes. False after the last.
static bool next_round(Verifier *verifier) {
    Trial *trial = &verifier->trial;
    const RunSizes *sizes = &trial->plan->graph->run_sizes;
    while (++verifier->round < ROUND_COUNT) {
        int64_t *values = verifier->tried + (size_t)verifier->round * sizes->count;
        bool is_new =
            round_sizes(sizes, verifier->round, sg_mesh_size(&trial->plan->target->mesh), values);
        for (size_t round = 0; round < (size_t)verifier->round; round++)
            is_new &= memcmp(verifier->tried + round * sizes->count, values,
                             sizes->count * sizeof *values) != 0;
        if (is_new) {
            memcpy(trial->sizes, values, sizes->count * sizeof *values);
            trial_resize(trial);
            return true;
        }
    }
    return false;
}

// A plan with state runs twice at each size, the second time on the state that the first left.
static bool advance(Verifier *verifier) {
    Trial *trial = &verifier->trial;
    if (verifier->data)
        return false;
    trial->has_agreed = true;
    trial->seed = random_bits(trial->seed, 0);
    trial->keeps_state = verifier->has_state && !trial->keeps_state;
    if (!trial->keeps_state)
        return next_round(verifier);
    unsharded_update_state(trial);
    return true;
}

// `B=7, second run: `
static void describe_trial(const Verifier *verifier) {
    const Trial *trial = &verifier->trial;
    size_t start = verifier->report->count;
    EACH (size, trial->plan->graph->run_sizes)
        text_format(verifier->report, "%s%s=%" PRId64, verifier->report->count > start ? ", " : "",
                    (*size)->name, trial->sizes[(*size)->index]);
    if (verifier->has_state)
        text_format(verifier->report, "%s%s run", verifier->report->count > start ? ", " : "",
                    trial->keeps_state ? "second" : "first");
    text_add(verifier->report, verifier->report->count > start ? ": " : "");
}

static void describe_agreement(const Trial *trial, Text *report) {
    const Plan *plan = trial->plan;
    Arena *arena = report->arena;
    text_format(report, "%s on %s", count_text(arena, (int64_t)plan->steps.count, "step"),
                count_text(arena, sg_mesh_size(&plan->target->mesh), "rank"));
    if (plan->graph->microbatches > 1)
        text_format(report, ", in %d micro-batches", plan->graph->microbatches);
    text_add(report, ": all agree with the unsharded run\n");
    Trial last = trial_at_end(trial);
    EACH (output, plan->graph->outputs) {
        const sg_operand *value = &trial_whole(&last, output->tensor)->value;
        int64_t count = 0;
        for (int64_t at = 0; at < element_count(value); at++)
            count += isnan(element_real(value, at)) != 0;
        if (count)
            text_format(report, "  `%s` is NaN in both runs at %" PRId64 " of %s\n", output->name,
                        count, count_text(arena, element_count(value), "element"));
    }
}

static bool judge(Verifier *verifier, const Records *records) {
    const Trial *trial = &verifier->trial;
    describe_trial(verifier);
    verifier->verdict = compare_runs(trial, records, verifier->diag, verifier->report);
    EACH_MICROBATCH (each, trial)
        if (verifier->verdict == VERIFY_AGREES &&
            !precision_holds(&each, records, verifier->report))
            verifier->verdict = VERIFY_DIFFERS;
    if (verifier->verdict != VERIFY_AGREES)
        return false;
    describe_agreement(trial, verifier->report);
    if (verifier->data &&
        !data_agrees(trial, verifier->data, verifier->data_path, verifier->report))
        verifier->verdict = VERIFY_DIFFERS;
    return verifier->verdict == VERIFY_AGREES;
}

static bool next_trial(void *user, const Records *records) {
    Verifier *verifier = user;
    if (records && !(judge(verifier, records) && advance(verifier)))
        return false;
    verifier->verdict = VERIFY_FAILED; // until it is judged
    if (unsharded_run(&verifier->trial, verifier->domains, verifier->diag))
        return true;
    EACH (size, verifier->trial.plan->graph->run_sizes)
        diag_note(verifier->diag, "the run-time size `%s` is %" PRId64 " in this run",
                  (*size)->name, verifier->trial.sizes[(*size)->index]);
    return false;
}

static bool prepare(Verifier *verifier) {
    Trial *trial = &verifier->trial;
    const Graph *graph = trial->plan->graph;
    trial_allocate(trial);
    trial->sizes = NEW_ARRAY(trial->arena, int64_t, graph->run_sizes.count + 1);
    verifier->tried = NEW_ARRAY(trial->arena, int64_t, ROUND_COUNT * graph->run_sizes.count + 1);
    verifier->round = -1;
    EACH (tensor, graph->tensors)
        verifier->has_state |= (*tensor)->update != NULL;
    verifier->domains = domains_find(trial->arena, graph);
    return next_round(verifier) || fail(verifier->diag, NOWHERE, TAG_SHAPE,
                                        "verify has found no run-time sizes that meet every `is`");
}

static bool open_data(Verifier *verifier) {
    sg_error error;
    verifier->data = sg_checkpoint_open(verifier->data_path, &error);
    if (!verifier->data)
        return fail(verifier->diag, NOWHERE, TAG_IO, "%s", error.message);
    return data_supply(&verifier->trial, verifier->data, verifier->data_path, verifier->diag);
}

Verdict verify_plan(const Plan *plan, const VerifyOptions *options, Diag *diag, Text *report) {
    if (!verify_can_run(plan, diag))
        return VERIFY_FAILED;
    Arena *traces = arena_new();
    Verifier verifier = {.trial = {arena_new(), plan, &(Progress){.out = options->progress},
                                   interpreter_new(traces), .seed = options->seed},
                         .data_path = options->data_path,
                         .diag = diag,
                         .report = report};
    bool ran = prepare(&verifier) && (!verifier.data_path || open_data(&verifier)) &&
               ranks_run(&verifier.trial, diag, next_trial, &verifier);
    progress_clear(verifier.trial.progress);
    if (verifier.data)
        sg_checkpoint_close(verifier.data);
    arena_free(verifier.trial.arena);
    arena_free(traces);
    return ran ? verifier.verdict : VERIFY_FAILED;
}
