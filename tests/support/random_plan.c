// A statement is made from a template, and kept if the plan still loads.
#include "support/random_plan.h"

#include "base/numbers.h"
#include "front/load.h"
#include "support/layouts.h"

#include <string.h>

// $a: a recent tensor; $b: any tensor; $c: one shaped like $a; $d, $e: dimensions of $a; $k: its
// last size; $s: that of $d; $n: a new size; $f: a small number; $W[..]: a new parameter; $I[..]:
// new indices below $s; $U: a new state shaped like $a, which the statement updates; $t: one more
// result.
static const char *const templates[] = {
    "linear($a, $W[$n, $k])",
    "linear($a, $W[$n, $k])",
    "linear($a, $W[$k, $k], $W[$k])",
    "$a @ $W[$k, $n]",
    "$a @ transpose($c, -1, -2)",
    "$a + $c",
    "$a + $c",
    "$a * $c",
    "$a - $b",
    "$a * $W[$k]",
    "$a + $f",
    "$f - $a / 3",
    "gelu($a)",
    "tanh($a)",
    "where(gt($a, 0.123), $c, $f)",
    "softmax($a, dim=$d)",
    "log_softmax($a, dim=$d)",
    "logsumexp($a, dim=$d, keepdim=true)",
    "rms_norm($a, [$k], $W[$k], eps=0.1)",
    "layer_norm($a, [$k], $W[$k], $W[$k], eps=0.1)",
    "sum($a, dim=$d)",
    "mean($a, dim=$d, keepdim=true)",
    "amax($a + $W[$k], dim=-1, keepdim=true)",
    "cumsum($a, dim=$d)",
    "transpose($a, $d, $e)",
    "flatten($a, $d, $e)",
    "unflatten($a, $d, [$f, -1])",
    "unflatten($a, $d, [-1, $f])",
    "reshape($a, [$f, -1])",
    "unsqueeze($a, $d)",
    "cat([$a, $c], dim=$d)",
    "cat([$a, $b], dim=$d)",
    "stack([$a, $c], dim=$d)",
    "$t = chunk($a, 2, dim=$d)",
    "$t = split($a, [$f, $s - $f], dim=$d)",
    "slice($a, $d, 1, $s, $f)",
    "select($a, $d, 0)",
    "pad($a, [1, $f], value=$f - 2)",
    "flip($a, [$d])",
    "tril($a)",
    "repeat_interleave($a, $f, dim=$d)",
    "index_select($a, $d, $I[$n])",
    "embedding($I[$n], $W[$s, $k])",
    "dropout($a, 0.25, training=true)",
    "scaled_dot_product_attention($a, $c, $c, is_causal=true)",
};

static const char *const extra_templates[] = {
    "$U * 0.5 + $a",
    "$U + $a",
    "layer($a, K=$k, repeat=$f * 4)",
};

// $S is the size of $d as a formula, and `past` a run-time size that no input has.
static const char *const formula_templates[] = {
    "slice($a, $d, 1)",
    "slice($a, $d, 0, $S - 1)",
    "narrow($a, $d, $S - 1, 1)",
    "select($a, $d, $S - 1)",
    "diff($a, dim=$d)",
    "cat([$a, $c, slice($c, $d, 0, 1)], dim=$d)",
    "$t = split($a, [$S - 1, 1], dim=$d)",
    "pad($a, [past, 1], value=$f - 2)",
    "pad($a, [0, 14 - $K])",
    "slice($W[14], 0, past, past + T) * unsqueeze($a, -1)",
    "$a * cos(arange(past, past + $K))",
    "$a / ($S + 1) + past",
    "tril($a, past - 1)",
    "flatten($a, 0, 1)",
    "reshape($a, [$S, -1])",
    "tile($a, [2])",
};

static const char LAYER[] = "modules:\n"
                            "  layer:\n"
                            "    inputs: [x]\n"
                            "    params: {up: [6, K], down: [K, 6]}\n"
                            "    ops: ['y = tanh(x + linear(softmax(linear(x, up), -1), down))']\n"
                            "    outputs: [y]\n"
                            "  signed:\n"
                            "    inputs: [w, g, step]\n"
                            "    state: {m: SHAPE, size: []}\n"
                            "    ops: [n = m * 0.9 + g, s = size + sum(square(g)), v = w - RATE * "
                            "tanh(n) / (1 + s + step)]\n"
                            "    updates: {m: n, size: s}\n"
                            "    outputs: [v]\n";

typedef struct Draft {
    Arena *arena;
    Random *random;
    PlanRecipe recipe;
    sg_mesh mesh;
    Text preamble, inputs, params, state, updates, ops;
    Strings values; // the names of the tensors that statements may read
    int names;
} Draft;

// What the placeholders of one statement stand for.
typedef struct Picks {
    const char *result;
    const Tensor *a, *b, *c;
    int d, e, f;
    int64_t n;
} Picks;

static const char *draft_text(const Draft *draft, const char *ending) {
    Text text = {.arena = draft->arena};
    text_add(&text, "mesh: {");
    for (int axis = 0; axis < draft->mesh.axis_count; axis++)
        text_format(&text, "%s: %d, ", draft->mesh.names[axis], draft->mesh.sizes[axis]);
    text_format(&text, "}\n%sinputs:\n%sparams:\n%s", text_string(&draft->preamble),
                text_string(&draft->inputs), text_string(&draft->params));
    if (draft->state.count)
        text_format(&text, "state:\n%supdates:\n%s", text_string(&draft->state),
                    text_string(&draft->updates));
    text_format(&text, "ops:\n%s%s", text_string(&draft->ops), ending);
    return text_string(&text);
}

static Job *load(const Draft *draft, const char *ending) {
    const char *text = draft_text(draft, ending);
    Diag diag = {.arena = draft->arena};
    return job_load_text(draft->arena, &diag, "random.yaml", text, strlen(text), &(LoadOptions){0});
}

static int64_t random_size(Draft *draft) {
    static const int sizes[] = {2, 3, 4, 4, 5, 6, 6, 7, 8, 8, 12};
    int64_t size = sizes[random_between(draft->random, 0, COUNT_OF(sizes) - 1)];
    return random_between(draft->random, 0, 3) ? size * draft->recipe.scale : size;
}

static const Tensor *value_at(const Draft *draft, const Job *job, int first) {
    int index = random_between(draft->random, first < 0 ? 0 : first, (int)draft->values.count - 1);
    return map_find_name(&job->graph->names, draft->values.at[index]);
}

static Picks pick(Draft *draft, const Job *job) {
    Picks picks = {.a = value_at(draft, job, (int)draft->values.count - 2)};
    picks.b = value_at(draft, job, 0);
    picks.c = picks.a;
    for (int tries = 0; tries < 8 && (picks.c == picks.a || picks.c->shape != picks.a->shape);
         tries++)
        picks.c = value_at(draft, job, 0);
    picks.c = picks.c->shape == picks.a->shape ? picks.c : picks.a;
    picks.d = random_between(draft->random, 0, picks.a->shape->dim_count - 1);
    picks.e = random_between(draft->random, 0, picks.a->shape->dim_count - 1);
    picks.f = random_between(draft->random, 2, 3);
    picks.n = random_size(draft);
    return picks;
}

static const char *fill(Draft *draft, const Picks *picks, const char *at, char end, Text *text);

static const char *declare(Draft *draft, const Picks *picks, const char *at, Text *text) {
    bool is_index = *at == 'I';
    Text *section = is_index ? &draft->inputs : &draft->params;
    text_format(text, "%c%d", is_index ? 'i' : 'w', draft->names);
    text_format(section, "  %c%d: {shape: ", is_index ? 'i' : 'w', draft->names++);
    at = fill(draft, picks, at + 1, ']', section);
    text_char(section, ']');
    if (is_index)
        fill(draft, picks, ", dtype: i64, range: [0, $s]", '\0', section);
    text_add(section, "}\n");
    return at;
}

static void declare_state(Draft *draft, const Picks *picks, Text *text) {
    int number = draft->names++;
    text_format(text, "s%d", number);
    text_format(&draft->state, "  s%d: %s\n", number, shape_text(draft->arena, picks->a->shape));
    text_format(&draft->updates, "  s%d: %s\n", number, picks->result);
}

static const char *fill(Draft *draft, const Picks *picks, const char *at, char end, Text *text) {
    const Shape *shape = picks->a->shape;
    const Tensor *tensors[] = {picks->a, picks->b, picks->c};
    static const char letters[] = "defnks";
    int64_t numbers[] = {picks->d,
                         picks->e,
                         picks->f,
                         picks->n,
                         shape->dims[shape->dim_count - 1],
                         shape->dims[picks->d]};
    for (; *at != end; at++) {
        if (*at != '$')
            text_char(text, *at);
        else if (strchr("abc", *++at))
            text_add(text, tensors[*at - 'a']->name);
        else if (strchr(letters, *at))
            text_int(text, numbers[strchr(letters, *at) - letters]);
        else if (*at == 'S' || *at == 'K')
            text_format(
                text, "(%s)",
                size_spelling(draft->arena,
                              size_in(shape, *at == 'S' ? picks->d : shape->dim_count - 1)));
        else if (*at == 't')
            text_format(text, "t%d", draft->names++);
        else if (*at == 'U')
            declare_state(draft, picks, text);
        else
            at = declare(draft, picks, at, text);
    }
    return at;
}

static bool is_usable(const Draft *draft, const Tensor *tensor) {
    int64_t numel = shape_numel(tensor->shape);
    return tensor->shape->dim_count > 0 && tensor->shape->dim_count < 5 && numel > 0 &&
           (draft->recipe.scale > 1 || numel < 3000);
}

static bool one_in(Draft *draft, int count) {
    return random_between(draft->random, 0, count - 1) == 0;
}

static const char *pick_template(Draft *draft) {
    if (draft->recipe.extras && one_in(draft, 10))
        return extra_templates[random_between(draft->random, 0, COUNT_OF(extra_templates) - 1)];
    if (draft->recipe.formulas && one_in(draft, 3))
        return formula_templates[random_between(draft->random, 0, COUNT_OF(formula_templates) - 1)];
    return templates[random_between(draft->random, 0, COUNT_OF(templates) - 1)];
}

// Returns the graph with the new statement, or NULL, having taken it back.
static Job *try_statement(Draft *draft, const Job *job) {
    Draft before = *draft;
    const char *template = pick_template(draft);
    const char *name = arena_format(draft->arena, "t%d", draft->names++);
    Picks picks = pick(draft, job);
    picks.result = name;
    if (strstr(template, "$I") && picks.a->shape->varies[picks.d])
        return NULL; // the indices would be out of range at smaller sizes
    text_format(&draft->ops, "  - %s%s", name, strstr(template, "$t") ? ", " : " = ");
    fill(draft, &picks, template, '\0', &draft->ops);
    text_char(&draft->ops, '\n');
    Job *longer = load(draft, arena_format(draft->arena, "outputs: [%s]\n", name));
    if (longer && is_usable(draft, map_find_name(&longer->graph->names, name))) {
        PUSH(draft->arena, draft->values, name);
        return longer;
    }
    *draft = before;
    Text *sections[] = {&draft->inputs, &draft->params, &draft->state, &draft->updates,
                        &draft->ops};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        text_add(sections[i], ""); // ends each where it did before
    return NULL;
}

static void add_pin(Draft *draft, Job *job, const Tensor *tensor, const char *pattern,
                    Text *ending) {
    bool may_be_partial = sg_dtype_is_float(tensor->dtype) && one_in(draft, 4);
    const Layout *layout =
        random_layout(draft->random, job, tensor->shape, may_be_partial ? SG_SUM : SG_COMPLETE);
    layout = draft->recipe.places ? random_placed(draft->random, job, layout) : layout;
    int form = random_between(draft->random, 0, 9);
    if (form == 0 && tensor->role == SG_PARAM)
        text_format(ending, "  %s: auto\n", pattern);
    else if (form < 3)
        text_format(ending, "  %s: {a: \"%s\"}\n", pattern,
                    placement_text(draft->arena, layout->at));
    else
        text_format(ending, "  %s: \"%s\"\n", pattern, layout_text(draft->arena, layout));
}

// What pins this tensor: its name, or one pattern for all the layers. NULL if nothing is to.
static const char *pattern_for(Draft *draft, const Tensor *tensor) {
    const char *dot = strchr(tensor->name, '.');
    if (strchr(tensor->name, '~') || !tensor->shape->dim_count)
        return NULL;
    if (!dot)
        return tensor->name;
    if (strncmp(dot, ".1.", 3) != 0)
        return NULL;
    return arena_format(draft->arena, "%.*s.%s.%s", (int)(dot - tensor->name), tensor->name,
                        one_in(draft, 3) ? "{2..4}" : "*", dot + 3);
}

// Overrides the first axis of one parameter or gradient, unless that spoils the plan.
static void add_extra_pin(Draft *draft, const Tensor *param, Text *ending) {
    static const char *const placements[] = {"auto", "auto", "S(0, inner=true)", "S(-1)"};
    bool of_gradient = draft->recipe.backward && one_in(draft, 2);
    const char *pin =
        arena_format(draft->arena, "  %s%s%s: {a: \"%s\"}\n", of_gradient ? "" : "param ",
                     param->name, of_gradient ? ".grad" : "",
                     placements[random_between(draft->random, 0, COUNT_OF(placements) - 1)]);
    if (load(draft, arena_format(draft->arena, "%s%s", text_string(ending), pin)))
        text_add(ending, pin);
}

static void add_pins(Draft *draft, Job *job, Text *ending) {
    text_add(ending, "layouts:\n");
    EACH (tensor, job->graph->tensors) {
        const char *pattern = pattern_for(draft, *tensor);
        if (pattern && random_between(draft->random, 0, 9) < ((*tensor)->producer ? 2 : 7))
            add_pin(draft, job, *tensor, pattern, ending);
    }
    EACH (tensor, job->graph->tensors)
        if (draft->recipe.extras && (*tensor)->role == SG_PARAM && !strchr((*tensor)->name, '.') &&
            one_in(draft, 3))
            add_extra_pin(draft, *tensor, ending);
}

static void add_step_keys(Draft *draft, Text *ending) {
    static const char *const optimizers[] = {
        "adamw, lr: 0.1", "adamw, lr: rate, amsgrad: true, dtype: f64", "sgd, lr: 0.1",
        "sgd, lr: rate, momentum: 0.5, nesterov: true", "signed, RATE: 0.1"};
    text_format(ending, "microbatches: %d\noverlap: %s\n",
                random_between(draft->random, 1, draft->recipe.pipeline ? 6 : 3),
                one_in(draft, 6) ? "false" : "true");
    if (!draft->recipe.backward)
        return;
    if (!one_in(draft, 5)) {
        int kind =
            random_between(draft->random, 0, (int)COUNT_OF(optimizers) - 2 + draft->recipe.extras);
        text_format(ending, "optimizer: {kind: %s%s, shard: [", optimizers[kind],
                    one_in(draft, 2) ? ", clip: 0.01" : "");
        for (int axis = 0; axis < draft->mesh.axis_count; axis++)
            if (one_in(draft, 2) && draft->mesh.sizes[axis] > 1)
                text_format(ending, "%s, ", draft->mesh.names[axis]);
        text_add(ending, "]}\n");
    }
    text_add(ending, "recompute: [");
    EACH (name, draft->values)
        if (**name == 't' && one_in(draft, 2))
            text_format(ending, "%s, ", *name);
    text_add(ending, "]\n");
}

static void add_pipeline(Draft *draft) {
    static const char *const schedules[] = {"auto", "auto", "1f1b", "1f1b, chunks: 2", "gpipe"};
    draft->mesh.sizes[draft->mesh.axis_count - 1] = random_between(draft->random, 2, 3);
    text_format(&draft->preamble, "pipeline: {axis: pp, schedule: %s}\n",
                schedules[random_between(draft->random, 0, COUNT_OF(schedules) - 1)]);
}

static const char *finish(Draft *draft, Job *job) {
    const char *last = draft->values.at[draft->values.count - 1];
    Text ending = {.arena = draft->arena};
    if (draft->recipe.backward) {
        const Shape *shape = ((const Tensor *)map_find_name(&job->graph->names, last))->shape;
        int last_dim = shape->dim_count - 1;
        text_format(&draft->params, "  scale: [%d]\n",
                    shape->varies[last_dim] ? 1 : (int)shape->dims[last_dim]);
        text_format(&ending, "  - loss = mean(sin(%s * scale%s))\nbackward: loss\nregather: %s\n",
                    last, draft->recipe.pipeline ? " * tied" : "",
                    random_between(draft->random, 0, 1) ? "true" : "false");
    }
    text_format(&ending, "outputs: [%s]\n", draft->recipe.backward ? "loss" : last);
    if (draft->recipe.scale == 1 && random_between(draft->random, 0, 2))
        text_add(&ending, "hardware: {latency: 0, memory_bandwidth: 50 GB/s}\n");
    if (draft->recipe.whole_step)
        add_step_keys(draft, &ending);
    add_pins(draft, job, &ending);
    if (draft->recipe.pipeline)
        add_pipeline(draft);
    return draft_text(draft, text_string(&ending));
}

static void declare_inputs(Draft *draft) {
    int64_t dims[3];
    int dim_count = random_between(draft->random, 2, 3);
    for (int d = 0; d < dim_count; d++)
        dims[d] = random_size(draft);
    if (draft->recipe.run_size)
        text_format(&draft->preamble, "dims: {B: {max: %d, multiple_of: %d}", (int)dims[0],
                    (int)gcd(dims[0], random_between(draft->random, 1, 4)));
    if (draft->recipe.formulas) {
        int step = (int)gcd(dims[1], random_between(draft->random, 1, 3));
        text_format(&draft->preamble,
                    ", T: {max: %d, multiple_of: %d, min: %d}, past: {max: 5, min: 0}, "
                    "L: {is: past + T, max: %d}",
                    (int)dims[1], step, random_between(draft->random, 0, 2), (int)dims[1] + 2);
    }
    text_add(&draft->preamble, draft->recipe.run_size ? "}\n" : "");
    Text shape = {.arena = draft->arena};
    for (int d = 0; d < dim_count; d++)
        if (d == 0 && draft->recipe.run_size)
            text_add(&shape, "B");
        else if (d == 1 && draft->recipe.formulas)
            text_add(&shape, ", T");
        else
            text_format(&shape, "%s%d", d ? ", " : "", (int)dims[d]);
    for (int i = 0; i < 2; i++) {
        PUSH(draft->arena, draft->values, i ? "x" : "y");
        text_format(&draft->inputs, "  %s: [%s]\n", draft->values.at[i], text_string(&shape));
    }
}

const char *random_plan(Arena *arena, Random *random, PlanRecipe recipe) {
    Text empty = {.arena = arena};
    Draft draft = {arena,           random,          recipe,         .preamble = empty,
                   .inputs = empty, .params = empty, .state = empty, .updates = empty,
                   .ops = empty};
    do
        random_mesh(random, &draft.mesh);
    while (draft.mesh.axis_count > recipe.most_axes);
    if (recipe.pipeline) { // of size 1 until the pins are drawn
        draft.mesh.names[draft.mesh.axis_count] = "pp";
        draft.mesh.sizes[draft.mesh.axis_count++] = 1;
        text_add(&draft.params, "  tied: [1]\n");
    }
    text_add(&draft.preamble, recipe.extras ? LAYER : "");
    declare_inputs(&draft);
    text_add(&draft.ops, recipe.pipeline ? "  - t = x * y * tied\n" : "  - t = x * y\n");
    PUSH(arena, draft.values, "t");
    Job *job = load(&draft, "outputs: [t]\n");
    for (int left = random_between(random, (recipe.most_ops + 1) / 2, recipe.most_ops) - 1;
         left > 0;) {
        Job *longer = try_statement(&draft, job);
        job = longer ? longer : job;
        left -= longer != NULL;
    }
    return finish(&draft, job);
}
