// Names tensors by the modules that compute them. The last tensor that a module hands out, which is
// one that is read outside it, takes its path. Any other is named after its op, counted within the
// module alone, so that alike layers get alike names:
//
//     layers.0.mlp.up   = linear(x, ...)                   handed out by `up`
//     layers.0.mlp.mul  = mul(layers.0.mlp.up, 2)          read only inside `mlp`
//     layers.0.mlp      = mul(layers.0.mlp.mul, x)         handed out by `mlp`, in place of `mul_1`
//     layers.0          = layers.0.mlp                     and by the layer, so it is an alias
//
// A name that is taken gets a suffix. The file's own names are served first, then modules, then
// ops.
#include "import/passes.h"

#include <string.h>

typedef struct Namer {
    ImportModel *model;
    Map taken;
    Map last_suffixes; // by the name that was wanted
} Namer;

static const char *take_name(Namer *namer, const char *wanted) {
    ImportModel *model = namer->model;
    const char *name = wanted;
    if (map_find_name(&namer->taken, name)) {
        size_t **last = (size_t **)map_name_slot(model->arena, &namer->last_suffixes, wanted);
        *last = *last ? *last : NEW(model->arena, size_t);
        do
            name = arena_format(model->arena, "%s_%zu", wanted, ++**last);
        while (map_find_name(&namer->taken, name));
    }
    *map_name_slot(model->arena, &namer->taken, name) = (void *)name;
    return name;
}

static bool comes_later(const Var *var, const Var *other) {
    return !other || var->producer->index > other->producer->index;
}

// `reader` is NULL for an output of the model.
static void note_read(Var *var, const ModuleFrame *reader) {
    for (ModuleFrame *frame = var->producer ? var->producer->frame : NULL; frame && frame->parent;
         frame = frame->parent) {
        while (reader && reader->depth > frame->depth)
            reader = reader->parent;
        if (reader == frame)
            return;
        frame->result = comes_later(var, frame->result) ? var : frame->result;
    }
}

static void find_results(ImportModel *model) {
    EACH (statement, model->statements) {
        EACH (arg, (*statement)->args) {
            Terms items = term_items(&arg->term);
            EACH (item, items)
                if (item->kind == TERM_VAR && item->var->live)
                    note_read(item->var, (*statement)->frame);
        }
    }
    EACH (output, model->outputs)
        note_read(output->var, NULL);
}

static void add_name(Arena *arena, Var *var, const char *name) {
    if (var->name)
        PUSH(arena, var->aliases, name);
    else
        var->name = name;
}

// `__and__` gives `and`.
static const char *op_word(Arena *arena, const char *op) {
    op += strspn(op, "_");
    size_t length = strlen(op);
    while (length && op[length - 1] == '_')
        length--;
    return length ? arena_string(arena, op, length) : "op";
}

static void name_results(Namer *namer, ImportStatement *statement) {
    Arena *arena = namer->model->arena;
    const ModuleFrame *frame = statement->frame;
    const char *word = op_word(arena, statement->op);
    bool is_single = statement->result_count == 1;
    // An op's name is taken even when the module's replaces it, so that its siblings' stay put.
    statement->name =
        take_name(namer, frame->parent ? arena_format(arena, "%s.%s", frame->name, word) : word);
    for (size_t i = 0; i < statement->result_count; i++) {
        Var *result = statement->results.at[i];
        for (frame = statement->frame; frame; frame = frame->parent)
            if (frame->result == result)
                add_name(arena, result, frame->name);
        if (!result->name)
            result->name =
                is_single ? statement->name
                          : take_name(namer, arena_format(arena, "%s.%zu", statement->name, i));
    }
}

static void name_inputs(Namer *namer, bool users) {
    EACH (input, namer->model->inputs) {
        if (((*input)->role == SG_INPUT) != users)
            continue;
        (*input)->name = take_name(namer, (*input)->name);
        EACH (alias, (*input)->aliases)
            *alias = take_name(namer, *alias);
    }
}

// A module that is never called has no frame, but its path is not for an op to take.
static void reserve_owners(Namer *namer) {
    Arena *arena = namer->model->arena;
    EACH (input, namer->model->inputs) {
        const char *name = (*input)->name, *dot = strrchr(name, '.');
        if (dot)
            *map_slot(arena, &namer->taken, name, (size_t)(dot - name)) = *input;
    }
}

// `input_ids_dim0`. An export's own names for symbols change from one export to the next.
static void name_symbols(Namer *namer) {
    Arena *arena = namer->model->arena;
    EACH (symbol, namer->model->symbols) {
        const char *name = arena_format(arena, "%s_dim%d", (*symbol)->input->name, (*symbol)->dim);
        (*symbol)->size.name = take_name(namer, name);
    }
}

void name_tensors(ImportModel *model) {
    Namer namer = {.model = model};
    EACH (output, model->outputs)
        take_name(&namer, output->name);
    name_inputs(&namer, false);
    name_inputs(&namer, true);
    name_symbols(&namer);
    for (size_t i = 1; i < model->frames.count; i++)
        model->frames.at[i]->name = take_name(&namer, model->frames.at[i]->path);
    reserve_owners(&namer);
    find_results(model);
    EACH (statement, model->statements)
        name_results(&namer, *statement);
}
