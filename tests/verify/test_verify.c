#include "support/load.h"
#include "support/scratch.h"
#include "verify/compare.h"
#include "verify/tolerance.h"

#include <criterion/criterion.h>
#include <math.h>

static Scratch scratch;

static void set_up(void) {
    scratch = scratch_new();
}

static void tear_down(void) {
    scratch_free(&scratch);
}

TestSuite(verify, .init = set_up, .fini = tear_down);

static Outcome verify(const char *plan) {
    scratch_write(&scratch, "plan.yaml", plan);
    return scratch_run(&scratch, "shardgen verify plan.yaml");
}

static const char *expect(int status, Outcome outcome) {
    cr_assert_eq(outcome.status, status, "status %d:\n%s%s", outcome.status, outcome.out,
                 outcome.err);
    return outcome.out;
}

// A plan whose one op claims `rule` and computes `body`.
static Outcome verify_custom(const char *rule, const char *body, const char *layout) {
    return verify(
        arena_format(scratch.arena,
                     "mesh: {tp: 3}\nstrict: true\n"
                     "modules:\n  op:\n    inputs: [x]\n    rule: '%s'\n"
                     "    ops: ['y = %s']\n    outputs: [y]\n"
                     "inputs: {x: {shape: [4, 7], layout: '%s'}}\n"
                     "ops: [first = op(x), second = identity(first)]\noutputs: [second]\n",
                     rule, body, layout));
}

Test(verify, names_the_first_tensor_that_a_wrong_rule_spoils) {
    const char *report = expect(1, verify_custom("a b -> a b", "softmax(x, 1)", "S(1)"));
    assert_contains(report, "`first.y` differs from the unsharded run");
    assert_contains(report, "op, at plan.yaml:");
    assert_contains(report, "x [S(1)]");
    assert_contains(report, "28 of 28 elements");
    assert_lacks(report, "second");
    expect(0, verify_custom("a b -> a b", "softmax(x, 1)", "S(0)"));
}

Test(verify, catches_false_claims_of_linearity) {
    expect(0, verify_custom("a b -> a b; linear x", "x * 3", "P(sum)"));
    expect(1, verify_custom("a b -> a b; linear x", "relu(x)", "P(sum)"));
    expect(1, verify_custom("a b -> a b; linear x", "abs(x)", "P(avg)"));
    expect(1, verify_custom("a b -> a b; linear x", "x + 1e-6", "P(sum)"));
    expect(1, verify_custom("a b -> a; sum b", "mean(x, 1)", "S(1)"));
    expect(1, verify_custom("a b -> a; max b", "amin(x, 1)", "S(1)"));
}

Test(verify, is_not_blinded_by_the_size_of_values) {
    expect(1, verify_custom("a b -> a b", "softmax(x, 1) * 1e-30", "S(1)"));
    expect(1, verify_custom("a b -> a b", "softmax(x, 1) * 1e30", "S(1)"));
    expect(1, verify_custom("a b -> a b", "where(gt(x, 0), softmax(x, 1), -3e38)", "S(1)"));
    expect(1, verify_custom("a b -> a b", "where(gt(x, 0), softmax(x, 1), -inf)", "S(1)"));
}

Test(verify, a_tensor_that_is_scaled_down_is_not_taken_for_a_residue) {
    assert_contains(
        expect(1, verify("mesh: {tp: 2}\nstrict: true\n"
                         "modules: {op: {inputs: [x], rule: 'a b -> a; sum b', outputs: [y],\n"
                         "               ops: ['y = mean(x, 1)']}}\n"
                         "inputs: {x: [4, 6], w: {shape: [6, 6], layout: S(1)}}\n"
                         "ops: ['y = op(x * 1e-15 @ w)']\noutputs: [y]\n")),
        "`y.y` differs");
}

Test(verify, allows_for_rounding_where_values_cancel) {
    expect(0, verify("mesh: {tp: 3}\ninputs: {x: {shape: [5, 11], layout: [S(1)]}}\n"
                     "ops:\n  - e = exp(x)\n  - y = 3 * sum(e - mean(e, 1, keepdim=true), 1)\n"
                     "outputs: [y]\n"));
}

Test(verify, finds_values_on_which_the_graph_is_defined) {
    expect(1, verify_custom("a b -> a b", "cumsum(log(x * 1), 1)", "S(1)"));
    const char *report = expect(0, verify("mesh: {tp: 2}\n"
                                          "inputs: {x: [6, 3], ids: {shape: [4, 2], dtype: i32}}\n"
                                          "ops:\n  - rows = embedding(flatten(ids), x)\n"
                                          "  - y = sum(log(rows * 2))\n"
                                          "outputs: [y]\nlayouts: {x: [S(0)]}\n"));
    assert_lacks(report, "NaN");
}

Test(verify, refuses_to_compare_nothing_but_nans) {
    assert_refused(verify("inputs: {x: [4]}\nops: ['y = log(-1 - abs(x))']\noutputs: [y]\n"),
                   "every element of `y` is NaN or infinite");
    assert_refused(
        verify("dims: {B: {max: 4}}\ninputs: {x: [B]}\nops: [y = var(x)]\noutputs: [y]\n"),
        "the run-time size `B` is 1 in this run");
    const char *some =
        "inputs: {x: {shape: [40], range: [-1, 1]}}\nops: [y = log(x)]\noutputs: [y]\n";
    assert_contains(expect(0, verify(some)), "`y` is NaN in both runs at ");
}

Test(verify, does_not_blame_the_plan_when_its_own_values_blow_up_the_second_step) {
    const char *steep =
        "params: {w: {shape: [4], range: [1, 2]}}\nops: ['loss = sum(exp(w * w))']\n"
        "outputs: [loss]\nbackward: loss\noptimizer: {kind: sgd, lr: 100}\n";
    assert_contains(expect(0, verify(steep)), "second run");
}

Test(verify, a_large_mask_excuses_no_error_beside_it) {
    static const char *const masks[] = {"-1e30", "1e9", "1e30"};
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "mesh: {tp: 2}\ninputs: {x: [8, 8], m: {shape: [8, 8], dtype: bool}}\n"
                 "modules: {op: {inputs: [x, m], outputs: [y], rule: 'a b, a b -> a b',\n"
                 "  ops: ['y = masked_fill(softmax(x, -1), m, %s)']}}\n"
                 "ops: ['y = op(x, m)']\noutputs: [y]\nlayouts: {x: S(1), y: S(1)}\n",
                 masks[i]);
        assert_contains(expect(1, verify(text)), "differs");
    }
}

// Its parts cancel by chance, but no move adds them up in the narrow type.
Test(verify, blames_no_partial_term_that_is_widened_before_it_is_reduced) {
    expect(
        0,
        verify(
            "mesh: {a: 4, b: 4}\ndims: {N: {max: 6}}\n"
            "modules: {blk: {inputs: [x, m], params: {w: []}, outputs: [y], ops: [t0 = clone(m),\n"
            "  't1 = layer_norm(w * x, [N])', y = tanh(t1 @ (w * x) + x)]}}\n"
            "inputs: {x: [N, N]}\nparams: {e: [], f: []}\n"
            "ops: ['layers = blk(x, e * x, repeat=5)', v0 = clone(e * x), v1 = v0 @ (f * x) / 4,\n"
            "  loss = mean(v1 * layers + (e * x) * (f * x))]\noutputs: [loss]\n"
            "layouts: {layers.*.t0: {a: 'SS(1,2)'}}\nmicrobatches: 2\noptimizer: adamw\n"
            "backward: {loss: loss, dtype: f64}\nhardware: {memory_bandwidth: 1000}\n"));
}

Test(verify, nans_and_infinities_agree_only_with_themselves) {
    const double values[] = {NAN, INFINITY, -INFINITY, 1e300};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        for (size_t j = 0; j < COUNT_OF(values); j++)
            cr_assert_eq(tolerance_used((Tolerance){0.5, 1}, values[i], values[j]) <= 1, i == j);
}

Test(verify, random_ops_draw_by_global_position) {
    expect(0, verify("mesh: {dp: 3, tp: 2}\nranks: [9, 4, 7, 0, 2, 5]\n"
                     "inputs: {x: [7, 6]}\nparams: {w: [6, 6]}\n"
                     "ops:\n  - h = dropout(linear(x, w), 0.5)\n"
                     "  - picks = multinomial(softmax(h, -1), 2)\n  - loss = sum(h * h)\n"
                     "outputs: [picks, loss]\nbackward: loss\n"
                     "layouts: {x: {dp: S(0)}, w: {tp: S(0)}}\n"));
}

Test(verify, tries_three_run_time_sizes_and_carries_state) {
    const char *report =
        expect(0, verify("mesh: {dp: 4}\ndims: {B: {max: 8}}\ninputs: {x: [B, 3]}\n"
                         "state: {total: [B, 3]}\nops: [next = total + x, 'y = mean(next, 0)']\n"
                         "updates: {total: next}\noutputs: [y]\n"
                         "layouts: {x: [S(0)], total: [S(0)]}\n"));
    assert_contains(report, "B=8, first run: ");
    assert_contains(report, "B=1, second run: ");
    assert_contains(report, "B=7, second run: ");
}

Test(verify, notices_replicas_that_differ_in_their_last_bits) {
    Diag diag = {.arena = scratch.arena};
    Job *job = load_plan(scratch.arena, "mesh: {tp: 2}\ninputs: {x: [3]}\nops: [y = -x]\n"
                                        "outputs: [y]\n");
    double values[2][3] = {{1, 2, 3}, {1, 2, 3}};
    Whole wholes[2] = {[1].value.data = values[0]};
    Trial trial = {scratch.arena, plan_job(job, &diag), .wholes = wholes};
    trial_resize(&trial);
    StepRecord step = {.ran = true};
    size_t offsets[2] = {0};
    Record ranks[] = {{{0}, (char *)values[0], offsets, .steps = &step},
                      {{1}, (char *)values[1], offsets, .steps = &step}};
    Records records = {ranks, 2};
    Text report = {.arena = scratch.arena};
    cr_assert_eq(compare_runs(&trial, &records, &diag, &report), VERIFY_AGREES);
    values[1][2] = nextafter(3, 4);
    cr_assert_eq(compare_runs(&trial, &records, &diag, &report), VERIFY_DIFFERS);
    assert_contains(report.at, "`y` differs between ranks 0 and 1");
}

Test(verify, notices_ranks_that_get_different_seeds) {
    Diag diag = {.arena = scratch.arena};
    Job *job = load_plan(scratch.arena, "mesh: {tp: 2}\nops: ['y = rand([0])']\noutputs: [y]\n");
    Whole whole = {0};
    Trial trial = {scratch.arena, plan_job(job, &diag), .wholes = &whole};
    trial_resize(&trial);
    StepRecord steps[] = {{5, true}, {5, true}};
    size_t offset = 0;
    Record ranks[] = {{{0}, (char[1]){0}, &offset, .steps = &steps[0]},
                      {{1}, (char[1]){0}, &offset, .steps = &steps[1]}};
    Records records = {ranks, 2};
    Text report = {.arena = scratch.arena};
    cr_assert_eq(compare_runs(&trial, &records, &diag, &report), VERIFY_AGREES);
    steps[1].seed++;
    cr_assert_eq(compare_runs(&trial, &records, &diag, &report), VERIFY_DIFFERS);
    assert_contains(report.at, "another seed on rank 1");
}

// Other stages go on with what the failed one sends, even for earlier micro-batches.
Test(verify, blames_an_overflow_for_what_follows_from_it) {
    Outcome outcome = verify(
        "mesh: {a: 2, b: 2, pp: 2}\ndims: {T: 5, X: 6, K: 2, D: 5, F: 3}\ninputs: {x: [T, D]}\n"
        "modules:\n  moe:\n    inputs: [x]\n"
        "    params: {router: [X, D], up: [X, D, F], down: [X, F, D], b: [X, F]}\n    ops:\n"
        "      - w, ids = topk(softmax(linear(x, router), -1), K)\n"
        "      - rows, ends = dispatch(x, ids, X)\n"
        "      - h = grouped_mm(rows, up, ends) + grouped_rows(b, ends, T * K)\n"
        "      - y = combine(grouped_mm(roll(h, 1, 1), down, ends), ids, w) + combine(rows, ids)\n"
        "    outputs: [y]\nops: ['layers = moe(x, repeat=2)', loss = sum(sin(layers))]\n"
        "outputs: [loss]\nbackward: loss\npipeline: pp\nmicrobatches: 4\nexpert_capacity: 1.5\n"
        "layouts: {x: {a: 'S(0, sizes=(3,2))', b: S(1)}, layers.*.up: {a: S(0)},\n"
        "          layers.*.down: {a: S(0)}}\n"
        "hardware: {latency: 0.000001 ns, bandwidth: 1 GB/s, flops: 1000}\nfsdp: []\n");
    expect(2, outcome);
    assert_contains(outcome.err, "raise `expert_capacity`");
}

Test(verify, passes_the_examples) {
    scratch_succeed(&scratch,
                    "cd '%s/examples' && shardgen verify mlp/repinned.yaml && "
                    "shardgen verify decode/decode.yaml",
                    SOURCE_DIR);
}

// Its tensors take 4 GB, but each rank's kernel works on the whole of both.
Test(verify, counts_the_room_that_kernels_take) {
    assert_refused(
        verify("mesh: {dp: 512}\n"
               "modules: {op: {inputs: [x], rule: a -> a, ops: [y = -x], outputs: [y]}}\n"
               "inputs: {x: {shape: [100000000], layout: S(0)}}\n"
               "ops: [y = op(x)]\noutputs: [y]\n"),
        "it needs 3.28 TB");
}

Test(verify, refuses_what_it_cannot_run) {
    const char *large = "dims: {N: 10000000}\ninputs: {x: [N, N]}\nops: [y = -x]\noutputs: [y]\n";
    assert_refused(verify(large), "-D NAME=VALUE");
    expect(0, scratch_run(&scratch, "shardgen verify plan.yaml -D N=3"));
    assert_refused(verify("mesh: {dp: 5000}\ninputs: {x: [2]}\noutputs: [x]\n"), "5000 threads");
    assert_refused(verify("modules: {op: {inputs: [x], rule: a -> a, outputs: [y]}}\n"
                          "inputs: {x: [2]}\nops: [y = op(x)]\noutputs: [y]\n"),
                   "it has no `ops`");
    assert_refused(verify("inputs: {x: [2, 2], i: {shape: [3], dtype: i64, range: [5, 9]}}\n"
                          "ops: ['y = embedding(i, x)']\noutputs: [y]\n"),
                   "out of range");
}
