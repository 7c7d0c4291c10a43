// Whole runs of the tower, with and without faults.
#include "shardgen/convert.h"
#include "suite.h"
#include "tower.h"

#include <string.h>

enum { LAYERS = 9, CELLS = TOWER_ROWS * TOWER_WIDTH };

typedef struct Rig {
    const Harness *harness;
    Tower tower;
    sg_context *context;
    const char *failing_step;
} Rig;

static void fetch(const Harness *harness, const sg_operand *from, int64_t values[CELLS]) {
    int64_t stored[CELLS];
    harness_copy(harness, stored, from->data, (size_t)from->numel * sg_dtype_size(from->dtype));
    sg_convert(values, SG_I64, stored, from->dtype, (size_t)from->numel);
}

static void store(const Harness *harness, const sg_operand *to, const int64_t values[CELLS]) {
    int64_t stored[CELLS];
    sg_convert(stored, to->dtype, values, SG_I64, (size_t)to->numel);
    harness_copy(harness, to->data, stored, (size_t)to->numel * sg_dtype_size(to->dtype));
}

// The summands add up to h + ranks * w.
static int layer(const sg_call *call) {
    const Rig *rig = call->user;
    int64_t h[CELLS], w[CELLS];
    fetch(rig->harness, &call->inputs[0], h);
    fetch(rig->harness, &call->inputs[1], w);
    for (int64_t i = 0; i < call->outputs->numel; i++)
        h[i] = (call->first_summand ? h[i] : 0) + w[i];
    store(rig->harness, call->outputs, h);
    return rig->failing_step && strcmp(call->name, rig->failing_step) == 0 ? 7 : 0;
}

static const sg_kernel kernels[] = {{"layer", layer, 0}};

static int64_t weight(int layer_index, int64_t cell) {
    return (cell * 7 + (int64_t)layer_index * 3) % 11;
}

static sg_operand operand_of(const Rig *rig, int tensor) {
    sg_operand shard = sg_shard(sg_view_of(rig->context), tensor);
    shard.data = sg_data(rig->context, tensor);
    return shard;
}

static bool rig_open(Rig *rig, const Harness *harness, sg_dtype dtype, int overlap) {
    *rig = (Rig){.harness = harness};
    tower_init(&rig->tower, harness->transport->size, LAYERS, dtype);
    tower_prefetch(&rig->tower, overlap);
    sg_options options = {harness->transport, kernels, 1, rig, .overlap = overlap % 3};
    rig->context = sg_create(&rig->tower.plan, &options, NULL);
    if (!rig->context || sg_allocate(rig->context))
        return false;
    for (int i = 0; i < LAYERS; i++) {
        sg_operand w = operand_of(rig, tower_w(i));
        sg_indices columns;
        int64_t values[CELLS];
        sg_operand_indices(&w, 1, &columns);
        for (int64_t k = 0; k < w.numel; k++)
            values[k] = weight(i, k / columns.count * TOWER_WIDTH +
                                      sg_indices_global(&columns, k % columns.count));
        store(harness, &w, values);
    }
    return true;
}

static void rig_close(Rig *rig) {
    sg_destroy(rig->context);
    tower_free(&rig->tower);
}

static int check_result(const Rig *rig, sg_status status) {
    int64_t found[CELLS];
    sg_operand result = operand_of(rig, rig->tower.output);
    fetch(rig->harness, &result, found);
    int failures = CHECK(!status, "%s", sg_message(rig->context));
    for (int64_t cell = 0; cell < result.numel && !failures; cell++) {
        int64_t expected = 0;
        for (int i = 0; i < LAYERS; i++)
            expected += rig->harness->transport->size * weight(i, cell);
        failures += CHECK(found[cell] == expected, "cell %d is %d, not %d", (int)cell,
                          (int)found[cell], (int)expected);
    }
    return failures;
}

// Starts the gather `ahead` layers early, and leaves out the move of `skipped`.
static sg_status own_loop(Rig *rig, int ahead, int skipped) {
    sg_context *context = rig->context;
    sg_begin(context);
    for (int i = 0; i < LAYERS; i++) {
        if (ahead && i + ahead < LAYERS)
            sg_move_start(context, tower_w(i + ahead));
        sg_move(context, tower_w(i));
        for (const sg_call *call; (call = sg_next(context, tower_h(i + 1), 0));)
            layer(call);
        if (tower_h(i + 1) != skipped)
            (ahead ? sg_move_start : sg_move)(context, tower_h(i + 1));
    }
    return sg_end(context);
}

int check_overlap(const Harness *harness) {
    int failures = 0;
    for (int overlap = 0; overlap < 8; overlap++) {
        Rig rig;
        if (!rig_open(&rig, harness, overlap % 2 ? SG_I16 : SG_I32, overlap))
            return CHECK(false, "cannot set up");
        failures += check_result(&rig, sg_run(rig.context));
        failures += CHECK(!sg_bind(rig.context, 0, 2), "%s", sg_message(rig.context));
        failures += check_result(&rig, own_loop(&rig, overlap, -1));
        failures += check_result(&rig, own_loop(&rig, harness->transport->rank * 3 % 7, -1));
        rig_close(&rig);
    }
    return failures;
}

static bool is_culprit(const Harness *harness) {
    return harness->transport->rank == harness->transport->size - 1;
}

// The last rank must report `expected` in these words, and the others that it did.
static int check_error(const Rig *rig, sg_status found, sg_status expected, const char *words) {
    const char *message = sg_message(rig->context);
    bool is_right = is_culprit(rig->harness) || expected == SG_ERROR_MISMATCH
                        ? found == expected && strstr(message, words)
                        : found == SG_ERROR_PEER && strstr(message, "rank ");
    return CHECK(is_right, "wanted `%s`, got %d: %s", words, found, message);
}

static int check_run_faults(const Harness *harness, sg_dtype dtype, int overlap) {
    Rig rig;
    if (!rig_open(&rig, harness, dtype, overlap))
        return CHECK(false, "cannot set up");
    sg_context *context = rig.context;
    bool culprit = is_culprit(harness);
    rig.failing_step = culprit ? "h.2" : NULL;
    int failures = check_error(&rig, sg_run(context), SG_ERROR_KERNEL, "returned 7 at step `h.2`");
    rig.failing_step = NULL;
    failures += check_error(&rig, own_loop(&rig, 0, culprit ? tower_h(LAYERS) : -1),
                            SG_ERROR_SKIPPED, ":all_reduce` was skipped");

    sg_bind(context, 0, culprit ? 2 : 3);
    failures += check_error(&rig, sg_run(context), SG_ERROR_MISMATCH, "different sizes");
    sg_bind(context, 0, culprit ? TOWER_ROWS + 1 : 3);
    failures += check_error(&rig, sg_run(context), SG_ERROR_USAGE, "B was refused");
    sg_bind(context, 0, 3);

    void *input = sg_data(context, tower_h(0));
    size_t bytes = sg_local_bytes(sg_view_of(context), tower_h(0));
    sg_attach(context, tower_h(0), input, bytes - culprit);
    failures += check_error(&rig, sg_run(context), SG_ERROR_BUFFER, "`x` needs");
    sg_attach(context, tower_h(0), input, bytes);
    failures += check_result(&rig, sg_run(context));
    rig_close(&rig);
    return failures;
}

static int check_refused(const Harness *harness, int rank_count, int layers, const char *words) {
    Tower tower;
    sg_error error = {0};
    tower_init(&tower, rank_count, layers, SG_I32);
    sg_context *context =
        sg_create(&tower.plan, &(sg_options){.transport = harness->transport}, &error);
    int failures =
        CHECK(!context && error.status == SG_ERROR_MISMATCH && strstr(error.message, words),
              "wanted `%s`, got: %s", words, error.message);
    sg_destroy(context);
    tower_free(&tower);
    return failures;
}

int check_faults(const Harness *harness) {
    int size = harness->transport->size;
    int failures = check_refused(harness, size + 1, 2, "but it was started on");
    failures += check_refused(harness, size, 2 + is_culprit(harness), "different plans");
    failures += check_run_faults(harness, SG_I32, 0);
    failures += check_run_faults(harness, SG_I32, 3);
    return failures + check_run_faults(harness, SG_I16, 3);
}
