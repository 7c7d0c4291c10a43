// Model code that knows only a plan's statements gets the results of sg_run(), whatever the pins.
#include "lower/lower.h"
#include "shardgen/convert.h"
#include "shardgen/threads.h"
#include "suite/suite.h"
#include "support/fixture.h"
#include "support/load.h"
#include "support/random_plan.h"

ARENA_SUITE(loops);

#define ADDED_BY_A_PIN "q.a"

enum { EVERY_ADJUSTMENT = SG_ADJUST_ALL | SG_ADJUST_HALO };

typedef struct Model {
    const Job *job;
    const sg_plan *plan;
} Model;

static uint64_t digest(uint64_t hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        hash = hash * 1000003 + ((const unsigned char *)data)[i];
    return hash;
}

static void fill_from(uint64_t seed, const sg_operand *operand) {
    Random random = {seed};
    for (size_t i = 0; i < (size_t)operand->numel; i++) {
        int32_t value = random_between(&random, 0, 9);
        sg_convert((char *)operand->data + i * sg_dtype_size(operand->dtype), operand->dtype,
                   &value, SG_I32, 1);
    }
}

// Every byte that it reads shows in every result.
static int scramble(const sg_call *call) {
    uint64_t hash = call->seed;
    for (const sg_operand *input = call->inputs; input < call->inputs + call->input_count; input++)
        hash = digest(hash, input->data, (size_t)input->numel * sg_dtype_size(input->dtype));
    for (int i = 0; i < call->output_count; i++)
        fill_from(hash + (uint64_t)i, &call->outputs[i]);
    return 0;
}

static void move_named(sg_context *context, const Model *model, const Op *op, int first, int end) {
    for (int i = first; i < end; i++)
        if (!is_intermediate(op->operands[i]->name))
            sg_move(context, sg_find_tensor(model->plan, op->operands[i]->name));
}

static void walk_statements(sg_context *context, const Model *model) {
    const sg_call *call;
    EACH (entry, model->job->graph->ops) {
        const Op *op = *entry;
        const Rule *rule = op->call->rule;
        if (op->phase != PHASE_FORWARD || strcmp(op_id(op), ADDED_BY_A_PIN) == 0)
            continue;
        move_named(context, model, op, 0, rule->input_count);
        if (is_intermediate(op_id(op)))
            continue;
        while ((call = sg_next(context, sg_find_tensor(model->plan, op_id(op)), EVERY_ADJUSTMENT)))
            scramble(call);
        move_named(context, model, op, rule->input_count, rule->input_count + rule->result_count);
    }
}

static void run_the_rest(sg_context *context) {
    for (const sg_call *call; (call = sg_next(context, SG_EVERY, EVERY_ADJUSTMENT));)
        scramble(call);
}

static sg_status run_own_loop(sg_context *context, const Model *model) {
    sg_begin(context);
    if (model->plan->microbatches > 1 || model->plan->turn_count) {
        for (sg_pass pass; sg_next_pass(context, &pass);)
            if (pass.phase == SG_FORWARD)
                walk_statements(context, model);
            else
                run_the_rest(context);
    } else {
        walk_statements(context, model);
        if (model->job->graph->loss)
            run_the_rest(context);
    }
    return sg_end(context);
}

// Of the outputs and states after two runs; 0 after an error.
static uint64_t results_of(const sg_transport *transport, const Model *model, bool own_loop,
                           int overlap) {
    static const sg_kernel kernel = {NULL, scramble, EVERY_ADJUSTMENT};
    sg_options options = {transport, &kernel, 1, .overlap = overlap};
    sg_context *context = sg_create(model->plan, &options, NULL);
    sg_allocate(context);
    for (int tensor = 0; tensor < model->plan->tensor_count; tensor++) {
        sg_operand shard = sg_shard(sg_view_of(context), tensor);
        for (int i = 0; i < model->plan->microbatches; i++)
            if ((shard.data = sg_microbatch_data(context, tensor, i)))
                fill_from((uint64_t)tensor * 99 + (uint64_t)i * 33 + (uint64_t)transport->rank,
                          &shard);
    }
    int failures = 0;
    for (int run = 0; run < 2; run++)
        failures += CHECK(!(own_loop ? run_own_loop(context, model) : sg_run(context)), "%s",
                          sg_message(context));
    uint64_t hash = 1;
    for (int tensor = 0; tensor < model->plan->tensor_count; tensor++)
        for (int i = 0; sg_data(context, tensor) && i < model->plan->microbatches; i++)
            hash = digest(hash, sg_microbatch_data(context, tensor, i),
                          sg_local_bytes(sg_view_of(context), tensor));
    sg_destroy(context);
    return failures ? 0 : hash;
}

static int fail_on_cue(const sg_call *call) {
    int *calls_left = call->user;
    return (*calls_left)-- ? scramble(call) : 1;
}

// One rank's kernel fails a third of the way through a step, then two thirds, and so on.
static int check_failures(const sg_transport *transport, const Model *model) {
    static const sg_kernel kernel = {NULL, fail_on_cue, EVERY_ADJUSTMENT};
    int calls_left = -1;
    sg_context *context =
        sg_create(model->plan, &(sg_options){transport, &kernel, 1, .user = &calls_left}, NULL);
    int failures = CHECK(!sg_allocate(context) && !sg_run(context), "%s", sg_message(context));
    int call_count = -1 - calls_left;
    for (int third = 1; third <= 3; third++) {
        bool is_culprit = transport->rank == third % transport->size;
        calls_left = is_culprit ? (call_count - 1) * third / 3 : -1;
        uint64_t fails[SG_AGREE_COUNT] = {is_culprit && call_count};
        transport->agree(transport->self, fails);
        sg_status expected = !fails[0] ? SG_OK : is_culprit ? SG_ERROR_KERNEL : SG_ERROR_PEER;
        failures += CHECK(sg_run(context) == expected, "%s", sg_message(context));
    }
    calls_left = -1;
    failures += CHECK(!sg_run(context), "%s", sg_message(context));
    sg_destroy(context);
    return failures;
}

static int compare_ways(const sg_transport *transport, void *model) {
    uint64_t expected = results_of(transport, model, false, 0);
    int failures = !expected + check_failures(transport, model);
    failures += results_of(transport, model, true, 0) != expected;
    failures += results_of(transport, model, true, 2) != expected;
    failures += results_of(transport, model, false, 1) != expected;
    return failures + (results_of(transport, model, false, 9) != expected);
}

static void assert_ways_agree(const char *text) {
    Diag diag = {.arena = arena};
    Job *job = load_plan(arena, text);
    const Plan *plan = plan_job(job, &diag);
    cr_assert_not_null(plan, "%s", diag_text(&diag));
    Model model = {job, &lower_plan(arena, plan)->plan};
    cr_assert_eq(sg_threads_run(sg_mesh_size(&job->target->mesh), compare_ways, &model), 0, "%s",
                 text);
}

Test(loops, suit_random_plans) {
    Seeds seeds = random_seeds(80);
    for (long seed = seeds.first; seed < seeds.end; seed++)
        assert_ways_agree(random_plan(arena, &(Random){(uint64_t)seed},
                                      (PlanRecipe){.most_ops = 12,
                                                   .most_axes = seed % 5 < 2 ? 1 : 2,
                                                   .scale = 1,
                                                   .backward = seed % 3 > 0,
                                                   .whole_step = seed % 2,
                                                   .pipeline = seed % 5 < 2}));
}

Test(loops, suit_halos_scans_and_rings) {
    assert_ways_agree("mesh: {p: 8}\ninputs: {x: [1, 2048, 1]}\nops:\n  - k = roll(x, 1, 1)\n"
                      "  - v = cumsum(pad(x, [0, 0, 1, -1]), 1)\n"
                      "  - y = scaled_dot_product_attention(x, k, v)\n  - loss = sum(y)\n"
                      "outputs: [y]\nbackward: {loss: loss, wrt: [x]}\nlayouts: {x: [S(1)]}\n"
                      "hardware: {latency: 0, memory: 24 KiB}\n");
}

Test(loops, suit_a_technique_with_two_results) {
    assert_ways_agree(
        "mesh: {p: 2}\ninputs: {x: [2, 4096]}\nops: ['best, ids = topk(x, 2)']\n"
        "outputs: [best, ids]\nlayouts: {x: [S(1)]}\nhardware: {latency: 0, bandwidth: 1}\n");
}

Test(loops, suit_a_statement_whose_ops_are_on_different_ranks) {
    assert_ways_agree("mesh: {pp: 2}\ninputs: {x: [4, 4]}\nparams: {a: [4, 4], b: [4, 4]}\n"
                      "ops: [y = x @ a @ b, z = y @ b @ a]\noutputs: [z]\n"
                      "layouts: {a: On(0), b: On(1)}\n");
}

Test(loops, suit_stages_and_state_under_any_pins) {
    static const char *const pins[] = {"R", "[S(0)]", "[S(1)]", "[P(sum)]"};
    for (int i = 0; i < 64; i++)
        assert_ways_agree(
            arena_format(arena,
                         "mesh: {tp: 3}\n"
                         "inputs: {x: [4, 6], next: [4, 5]}\n"
                         "params: {w: [5, 6]}\n"
                         "state: {total: [4, 5], last: [4, 5]}\n"
                         "modules: {twice: {inputs: [a], ops: [b = a + a], outputs: [b]}}\n"
                         "ops:\n"
                         "  - p = softmax(linear(x, w), 1) + last\n"
                         "  - q = twice(p)\n"
                         "  - more = identity(total + q)\n"
                         "  - y = more * total\n"
                         "updates: {total: more, last: next}\n"
                         "outputs: [y]\n"
                         "layouts: {x: %s, next: %s, w: %s, total: %s, y: %s, q.a: %s}\n",
                         pins[i % 4], pins[i % 3], pins[i / 4 % 3], pins[i / 16 % 3],
                         pins[i / 8 % 4], pins[i / 2 % 4]));
}
