// Names tensors by the modules that compute them. The last tensor that a module hands out takes its
// path; any other is named after its op, counted within the module alone, so that alike layers get
// alike names.
#include "import/pt2/passes.h"

#include <string.h>

typedef struct Namer {
    Program *program;
    Map taken;
    Map last_suffixes; // by the name that was wanted
} Namer;

static const char *take_name(Namer *naming, const char *wanted) {
    Program *program = naming->program;
    const char *name = wanted;
    if (map_find_name(&naming->taken, name)) {
        size_t **last = (size_t **)map_name_slot(program->arena, &naming->last_suffixes, wanted);
        *last = *last ? *last : NEW(program->arena, size_t);
        do
            name = arena_format(program->arena, "%s_%zu", wanted, ++**last);
        while (map_find_name(&naming->taken, name));
    }
    *map_name_slot(program->arena, &naming->taken, name) = (void *)name;
    return name;
}

static bool comes_later(const Var *var, const Var *other) {
    return !other || var->producer->index > other->producer->index;
}

// `reader` is NULL for an output of the model.
static void note_reading(Var *var, const ModuleFrame *reader) {
    for (ModuleFrame *frame = var->producer ? var->producer->frame : NULL; frame && frame->parent;
         frame = frame->parent) {
        while (reader && reader->depth > frame->depth)
            reader = reader->parent;
        if (reader == frame)
            return;
        frame->result = comes_later(var, frame->result) ? var : frame->result;
    }
}

static void find_results(Program *program) {
    EACH (step, program->steps) {
        EACH (arg, (*step)->args) {
            Terms items = term_items(&arg->term);
            EACH (item, items)
                if (item->kind == TERM_VAR && item->var->live)
                    note_reading(item->var, (*step)->frame);
        }
    }
    EACH (output, program->outputs)
        note_reading(output->var, NULL);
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

static void name_results(Namer *naming, FxNode *step) {
    Arena *arena = naming->program->arena;
    const ModuleFrame *frame = step->frame;
    const char *word = op_word(arena, step->op);
    bool is_single = step->computed == 1;
    // An op's name is taken even when the module's replaces it, so that its siblings' stay put.
    step->name =
        take_name(naming, frame->parent ? arena_format(arena, "%s.%s", frame->name, word) : word);
    for (size_t i = 0; i < step->computed; i++) {
        Var *result = step->results.at[i];
        for (frame = step->frame; frame; frame = frame->parent)
            if (frame->result == result)
                add_name(arena, result, frame->name);
        if (!result->name)
            result->name = is_single
                               ? step->name
                               : take_name(naming, arena_format(arena, "%s.%zu", step->name, i));
    }
}

static void name_inputs(Namer *naming, bool users) {
    EACH (input, naming->program->inputs) {
        if (((*input)->role == SG_INPUT) != users)
            continue;
        (*input)->name = take_name(naming, (*input)->name);
        EACH (alias, (*input)->aliases)
            *alias = take_name(naming, *alias);
    }
}

// A module that is never called has no frame, but its path is not for an op to take.
static void reserve_owners(Namer *naming) {
    Arena *arena = naming->program->arena;
    EACH (input, naming->program->inputs) {
        const char *name = (*input)->name, *dot = strrchr(name, '.');
        if (dot)
            *map_slot(arena, &naming->taken, name, (size_t)(dot - name)) = *input;
    }
}

// `input_ids_dim0`. PyTorch's own names for symbols change from one export to the next.
static void name_symbols(Namer *naming) {
    Arena *arena = naming->program->arena;
    EACH (symbol, naming->program->sizes.symbols) {
        const char *name = arena_format(arena, "%s_dim%d", (*symbol)->input->name, (*symbol)->dim);
        (*symbol)->name = take_name(naming, name);
    }
}

void name_tensors(Program *program) {
    Namer naming = {.program = program};
    EACH (output, program->outputs)
        take_name(&naming, output->name);
    name_inputs(&naming, false);
    name_inputs(&naming, true);
    name_symbols(&naming);
    for (size_t i = 1; i < program->frames.count; i++)
        program->frames.at[i]->name = take_name(&naming, program->frames.at[i]->path);
    reserve_owners(&naming);
    find_results(program);
    EACH (step, program->steps)
        name_results(&naming, *step);
}
