#include "verify/verify.h"

#include "base/numbers.h"
#include "base/units.h"
#include "verify/budget.h"
#include "verify/compare.h"
#include "verify/data.h"
#include "verify/element.h"
#include "verify/precision.h"
#include "verify/unsharded.h"

#include <inttypes.h>
#include <math.h>

// The values that the run-time sizes take in turn.
typedef enum SizeChoice { ROUND_LARGEST, ROUND_SMALLEST, ROUND_UNEVEN, ROUND_COUNT } SizeChoice;

typedef struct Verifier {
    Trial trial;
    const Domain *domains;
    sg_checkpoint *data;
    const char *data_path;
    SizeChoice round;
    bool has_state;
    Verdict verdict;
    Diag *diag;
    Text *report;
} Verifier;

static int64_t size_in_round(const sg_mesh *mesh, const RunSize *size, SizeChoice round) {
    int64_t multiples = size->max / size->multiple_of;
    if (round != ROUND_UNEVEN)
        return round == ROUND_LARGEST ? size->max : size->min;
    do
        multiples--;
    while (multiples > 1 && gcd(multiples, sg_mesh_size(mesh)) != 1);
    return max_of(multiples, 1) * size->multiple_of;
}

// False when that changes none of them.
static bool bind_sizes(Trial *trial, SizeChoice round) {
    const Graph *graph = trial->plan->graph;
    bool changed = false;
    EACH (size, graph->run_sizes) {
        int64_t value = size_in_round(&trial->plan->target->mesh, *size, round);
        changed |= trial->sizes[(*size)->index] != value;
        trial->sizes[(*size)->index] = value;
    }
    trial_resize(trial);
    return changed;
}

// A plan with state runs twice at each size, the second time on the state that the first left.
static bool advance(Verifier *verifier) {
    Trial *trial = &verifier->trial;
    if (verifier->data)
        return false;
    trial->seed = random_bits(trial->seed, 0);
    trial->keeps_state = verifier->has_state && !trial->keeps_state;
    if (!trial->keeps_state)
        return ++verifier->round < ROUND_COUNT && bind_sizes(trial, verifier->round);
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

static void prepare(Verifier *verifier) {
    Trial *trial = &verifier->trial;
    const Graph *graph = trial->plan->graph;
    trial->sizes = NEW_ARRAY(trial->arena, int64_t, graph->run_sizes.count);
    EACH (size, graph->run_sizes)
        trial->sizes[(*size)->index] = (*size)->max;
    trial_allocate(trial);
    EACH (tensor, graph->tensors)
        verifier->has_state |= (*tensor)->update != NULL;
    verifier->domains = domains_find(trial->arena, graph);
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
    prepare(&verifier);
    bool ran = (!verifier.data_path || open_data(&verifier)) &&
               ranks_run(&verifier.trial, diag, next_trial, &verifier);
    progress_clear(verifier.trial.progress);
    if (verifier.data)
        sg_checkpoint_close(verifier.data);
    arena_free(verifier.trial.arena);
    arena_free(traces);
    return ran ? verifier.verdict : VERIFY_FAILED;
}
