#include "data.h"
#include "deferred.h"
#include "interleaved.h"
#include "kernels.h"
#include "odd.h"
#include "one_by_one.h"
#include "shardgen/checkpoint.h"
#include "staged.h"
#include "suite.h"
#include "unsharded.h"
#include "zero1.h"
#include "zero3.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    STEPS = 2,
    LAYERS = 4,
    MOST_PASSES = 64,
    ROWS = UNSHARDED_TOKENS_GLOBAL_0,
    LENGTH = UNSHARDED_TOKENS_GLOBAL_1
};

static const sg_plan *const plans[] = {&zero1_plan,       &one_by_one_plan, &zero3_plan,
                                       &interleaved_plan, &deferred_plan,   &odd_plan,
                                       &staged_plan};
enum { PLAN_COUNT = sizeof plans / sizeof *plans };

typedef enum Fault { KERNEL_FAILS, OBSERVER_FAILS, MODEL_FAILS, LOOP_BREAKS, FAULT_COUNT } Fault;

typedef struct Trainer {
    sg_context *context;
    const sg_plan *plan;
    Fault fault;
    int calls_left; // kernels before the fault, which none has if this is negative

    // Its own loop notes how many kernels have run when each pass begins.
    int call_count, pass_count, pass_starts[MOST_PASSES];
} Trainer;

static int run_kernel(const sg_call *call) {
    Trainer *trainer = call->user;
    trainer->call_count++;
    if (trainer->calls_left > 0)
        trainer->calls_left--;
    if (!trainer->calls_left && trainer->fault == KERNEL_FAILS)
        return 1;
    const sg_kernel *kernel = train_kernels;
    while (strcmp(kernel->op, call->op) != 0)
        kernel++;
    return kernel->run(call);
}

static int observe(const sg_call *call) {
    const Trainer *trainer = call->user;
    return !trainer->calls_left && trainer->fault == OBSERVER_FAILS;
}

static void trainer_init(Trainer *trainer, const sg_plan *plan, const sg_transport *transport) {
    static const sg_kernel kernel = {NULL, run_kernel, SG_ADJUST_ALL};
    sg_options options = {transport, &kernel, 1, trainer, .observe = observe};
    *trainer = (Trainer){sg_create(plan, &options, NULL), plan, .calls_left = -1};
    sg_allocate(trainer->context);
    data_initialize(trainer->context);
}

static void give(const Trainer *trainer, const char *name, int microbatch, void *whole,
                 size_t bytes) {
    int tensor = sg_find_tensor(trainer->plan, name);
    sg_extract(sg_view_of(trainer->context), tensor, whole, bytes,
               sg_microbatch_data(trainer->context, tensor, microbatch), SIZE_MAX, NULL);
}

static void feed(const Trainer *trainer) {
    uint64_t example = sg_run_count(trainer->context) << 16;
    for (int microbatch = 0; microbatch < trainer->plan->microbatches; microbatch++) {
        int32_t tokens[ROWS][LENGTH], targets[ROWS];
        for (int row = 0; row < ROWS; row++)
            targets[row] = data_example(example++, tokens[row], LENGTH);
        give(trainer, "tokens", microbatch, tokens, sizeof tokens);
        give(trainer, "targets", microbatch, targets, sizeof targets);
        give(trainer, "lr", microbatch, &(float){0.003F}, sizeof(float));
    }
}

static void run_ops(Trainer *trainer, int tensor) {
    for (const sg_call *call; (call = sg_next(trainer->context, tensor, SG_ADJUST_ALL));) {
        run_kernel(call);
        if (!trainer->calls_left && trainer->fault == MODEL_FAILS)
            sg_fail(trainer->context, "the model gave up");
        if (!trainer->calls_left && trainer->fault == LOOP_BREAKS)
            return;
    }
}

// `names` has the result, and then two operands; one that starts with a dot is the layer's.
static void run_statement(Trainer *trainer, const char *const names[3], int layer) {
    int tensors[3];
    for (int i = 0; i < 3; i++) {
        char name[64];
        snprintf(name, sizeof name, "layers.%d%s", layer, names[i]);
        tensors[i] = sg_find_tensor(trainer->plan, *names[i] == '.' ? name : names[i]);
    }
    sg_move(trainer->context, tensors[1]);
    sg_move(trainer->context, tensors[2]);
    run_ops(trainer, tensors[0]);
    sg_move(trainer->context, tensors[0]);
}

static sg_status run_own_loop(Trainer *trainer) {
    sg_begin(trainer->context);
    trainer->call_count = trainer->pass_count = 0;
    for (sg_pass pass; trainer->calls_left && sg_next_pass(trainer->context, &pass);) {
        trainer->pass_starts[trainer->pass_count++] = trainer->call_count;
        if (pass.phase != SG_FORWARD) {
            run_ops(trainer, SG_EVERY);
            continue;
        }
        run_statement(trainer, (const char *[]){"x", "tokens", "embed"}, 0);
        for (int layer = 0; layer < LAYERS; layer++) {
            run_statement(trainer, (const char *[]){".h", ".x", ".up"}, layer);
            run_statement(trainer, (const char *[]){".y", ".h", ".down"}, layer);
        }
        run_statement(trainer, (const char *[]){"loss", "head", "targets"}, 0);
    }
    return sg_end(trainer->context);
}

#define NOT_HELD (-1.0F)

typedef struct Result {
    float loss, grad_norm;
} Result;

static float output(const Trainer *trainer, const char *name) {
    int tensor = sg_find_tensor(trainer->plan, name);
    return sg_local_bytes(sg_view_of(trainer->context), tensor)
               ? *(float *)sg_data(trainer->context, tensor)
               : NOT_HELD;
}

// NaNs after an error, which it prints.
static Result take_step(Trainer *trainer, bool own_loop) {
    sg_context *context = trainer->context;
    feed(trainer);
    if (CHECK(!(own_loop ? run_own_loop(trainer) : sg_run(context)), "%s", sg_message(context)))
        return (Result){NAN, NAN};
    return (Result){output(trainer, "loss"), output(trainer, "optimizer.grad_norm")};
}

static int check_near(Result found, Result expected, float tolerance, const Trainer *trainer) {
    return CHECK((found.loss == NOT_HELD || fabsf(found.loss - expected.loss) <= tolerance) &&
                     fabsf(found.grad_norm - expected.grad_norm) <= tolerance,
                 "%s, step %d: a loss of %.7f and a norm of %.7f, not %.7f and %.7f",
                 trainer->plan->name, (int)sg_run_count(trainer->context), found.loss,
                 found.grad_norm, expected.loss, expected.grad_norm);
}

static int resume(const Trainer *trainer, const char *path) {
    sg_error error;
    sg_checkpoint *checkpoint = sg_checkpoint_open(path, &error);
    bool resumed = checkpoint && !sg_resume(checkpoint, trainer->context, NULL, &error);
    sg_checkpoint_close(checkpoint);
    return CHECK(resumed, "%s", error.message);
}

// Each plan goes on from the checkpoint of the one before.
int check_steps(const sg_transport *transport, const char *path) {
    Trainer whole, ways[2];
    int failures = 0;
    trainer_init(&whole, &unsharded_plan, NULL);
    for (int i = 0; i < PLAN_COUNT; i++) {
        for (int way = 0; way < 2; way++) {
            trainer_init(&ways[way], plans[i], transport);
            failures += i ? resume(&ways[way], path) : 0;
        }
        for (int step = 0; step < STEPS; step++) {
            Result result = take_step(&ways[0], false);
            failures += check_near(result, take_step(&whole, false), 2e-5F, &ways[0]);
            failures += check_near(take_step(&ways[1], true), result, 0, &ways[1]);
        }
        failures +=
            CHECK(!sg_save(ways[1].context, path, NULL, NULL), "%s", sg_message(ways[1].context));
        sg_destroy(ways[0].context);
        sg_destroy(ways[1].context);
    }
    sg_destroy(whole.context);
    return failures;
}

// The culprit's `call` is the number of the kernel at which it fails, and the others' is -1.
static int check_fault(Trainer *trainer, const char *path, Fault fault, int call) {
    static const sg_status statuses[FAULT_COUNT] = {SG_ERROR_KERNEL, SG_ERROR_KERNEL,
                                                    SG_ERROR_KERNEL, SG_ERROR_SKIPPED};
    trainer->calls_left = call;
    trainer->fault = fault;
    feed(trainer);
    sg_status status =
        trainer->fault < MODEL_FAILS ? sg_run(trainer->context) : run_own_loop(trainer);
    int failures = CHECK(call >= 0 ? status == statuses[trainer->fault] ||
                                         (trainer->fault == LOOP_BREAKS && status == SG_ERROR_USAGE)
                                   : status == SG_ERROR_PEER,
                         "%s: fault %d at call %d gave %d: %s", trainer->plan->name, fault, call,
                         status, sg_message(trainer->context));
    trainer->calls_left = -1;
    failures += CHECK(sg_save(trainer->context, path, NULL, NULL) == SG_ERROR_USAGE,
                      "saved after a failed run");
    return failures + resume(trainer, path);
}

int check_failed_steps(const sg_transport *transport, const char *path) {
    int failures = 0;
    for (int i = 0; i < PLAN_COUNT; i++) {
        Trainer trainer;
        trainer_init(&trainer, plans[i], transport);
        take_step(&trainer, false);
        failures +=
            CHECK(!sg_save(trainer.context, path, NULL, NULL), "%s", sg_message(trainer.context));
        Result second = take_step(&trainer, false), third = take_step(&trainer, false);
        // These fall in the forward and backward passes of several micro-batches.
        for (int fault = 0; fault < FAULT_COUNT; fault++)
            failures += check_fault(&trainer, path, (Fault)fault,
                                    transport->rank == (fault + i) % RANKS ? 10 + 21 * fault : -1);
        // A partial parameter comes back as other summands, which round otherwise.
        float tolerance = plans[i] == &odd_plan ? 2e-6F : 0;
        failures += check_near(take_step(&trainer, true), second, tolerance, &trainer);
        failures += check_near(take_step(&trainer, false), third, tolerance, &trainer);
        sg_destroy(trainer.context);
    }
    return failures;
}

static int count_passes(const sg_plan *plan, sg_phase phase) {
    int count = 0;
    for (int i = 0; i < plan->program_count; i++)
        count += plan->programs[i].phase == phase;
    return count;
}

// Ranks take it in turn to fail at the first kernel of each of their passes.
static int fail_each_pass(Trainer *trainer, const sg_transport *transport, const char *path) {
    const Trainer sound = *trainer;
    int failures = 0;
    for (int culprit = 0; culprit < RANKS; culprit++) {
        uint64_t count[SG_AGREE_COUNT] = {transport->rank == culprit ? (uint64_t)sound.pass_count
                                                                     : 0};
        transport->agree(transport->self, count);
        for (int pass = 0; pass < (int)*count; pass++)
            failures += check_fault(trainer, path, (Fault)((pass + culprit) % FAULT_COUNT),
                                    transport->rank == culprit ? sound.pass_starts[pass] + 1 : -1);
    }
    return failures;
}

int check_failed_passes(const sg_transport *transport, const char *path) {
    int failures = CHECK(count_passes(&interleaved_plan, SG_FORWARD) == 4 &&
                             count_passes(&deferred_plan, SG_WEIGHTS),
                         "the schedules are not those that are to be tested");
    for (int i = 0; i < PLAN_COUNT; i++) {
        if (!plans[i]->turn_count)
            continue;
        Trainer trainer;
        trainer_init(&trainer, plans[i], transport);
        failures +=
            CHECK(!sg_save(trainer.context, path, NULL, NULL), "%s", sg_message(trainer.context));
        Result first = take_step(&trainer, true);
        failures += fail_each_pass(&trainer, transport, path);
        failures += check_near(take_step(&trainer, false), first, 0, &trainer);
        sg_destroy(trainer.context);
    }
    return failures;
}
