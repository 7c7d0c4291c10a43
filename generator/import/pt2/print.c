// Writes the plan file.
#include "base/file.h"
#include "import/pt2/foreign.h"
#include "import/pt2/guards.h"
#include "import/pt2/passes.h"
#include "import/pt2/trial.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct YamlPrinter {
    const Program *program;
    Diag *diag;
    Diag *trial_diag;
    TypeCheck *trial;
    ForeignOps foreign;
    Text out, line;
} YamlPrinter;

// `also` lists the signs that may stay bare where the text goes.
static void add_scalar(Text *out, const char *text, const char *also) {
    bool plain = isalpha((unsigned char)*text) || *text == '_';
    for (const char *at = text; plain && *at; at++)
        plain = isalnum((unsigned char)*at) || *at == '.' || *at == '_' || strchr(also, *at);
    if (plain) {
        text_add(out, text);
        return;
    }
    text_char(out, '\'');
    for (; *text; text++)
        text_bytes(out, *text == '\'' ? "''" : text, *text == '\'' ? 2 : 1);
    text_char(out, '\'');
}

static void add_key(Text *out, const char *name) {
    text_add(out, "  ");
    add_scalar(out, name, "");
    text_add(out, ": ");
}

// As a statement spells it.
static void add_name(Text *line, const char *name) {
    if (is_name(name))
        text_add(line, name);
    else
        text_format(line, "`%s`", name);
}

static void end_statement(YamlPrinter *printer) {
    text_add(&printer->out, "  - ");
    add_scalar(&printer->out, text_string(&printer->line), " =()[],\"+-*`");
    text_char(&printer->out, '\n');
    printer->line.count = 0;
}

static void print_alias(YamlPrinter *printer, const char *alias, const Var *var) {
    add_name(&printer->line, alias);
    text_add(&printer->line, " = ");
    add_name(&printer->line, var->name);
    end_statement(printer);
}

static void print_aliases(YamlPrinter *printer, const Var *var) {
    EACH (alias, var->aliases)
        print_alias(printer, *alias, var);
}

// Makes the trial's last error the printer's own.
static bool fail_trial(YamlPrinter *printer) {
    const Diagnostic *error = &printer->trial_diag->list.at[printer->trial_diag->list.count - 1];
    return fail(printer->diag, printer->program->source, error->tag, "%s", error->message);
}

static void print_dims(YamlPrinter *printer) {
    const char *heading = "dims:\n";
    EACH (symbol, printer->program->sizes.symbols) {
        if (!(*symbol)->varies)
            continue;
        text_format(&printer->out, "%s  %s: {max: ", heading, (*symbol)->name);
        text_int(&printer->out, (*symbol)->max);
        if ((*symbol)->multiple_of > 1)
            text_format(&printer->out, ", multiple_of: %" PRId64, (*symbol)->multiple_of);
        text_add(&printer->out, "}\n");
        heading = "";
    }
    if (!*heading)
        EACH (condition, printer->program->guards->conditions)
            text_format(&printer->out, "  # The export holds only where %s\n", condition->text);
}

static void print_tensor(Text *out, const Var *var) {
    add_key(out, var->name);
    text_add(out, "{shape: [");
    for (int dim = 0; dim < var->type->dim_count; dim++) {
        text_add(out, dim ? ", " : "");
        size_print(out, var->type->sizes[dim]);
    }
    text_add(out, "], dtype: ");
    text_add(out, sg_dtype_name(var->type->dtype));
    text_add(out, var->frozen && var->role == SG_PARAM ? ", frozen: true" : "");
    text_add(out, var->is_variance ? ", range: [0.5, 1.5]}\n" : "}\n");
}

static bool print_section(YamlPrinter *printer, sg_role role, const char *heading) {
    EACH (input, printer->program->inputs) {
        if ((*input)->role != role)
            continue;
        if (!trial_declare(printer->trial, *input))
            return fail_trial(printer);
        text_add(&printer->out, heading);
        print_tensor(&printer->out, *input);
        heading = "";
    }
    return true;
}

static bool is_too_long(YamlPrinter *printer) {
    return printer->out.count + printer->line.count > LARGEST_PLAN_FILE &&
           !fail(printer->diag, printer->program->source, TAG_LIMIT,
                 "as a plan file, the export is over the limit of %d MiB", LARGEST_PLAN_FILE >> 20);
}

// Starts the line afresh, and gives where in it the call begins.
static bool write_statement(YamlPrinter *printer, const FxNode *step, size_t *call_at) {
    Text *line = &printer->line;
    line->count = 0;
    for (size_t i = 0; i < step->computed; i++) {
        text_add(line, i ? ", " : "");
        add_name(line, step->results.at[i]->name);
    }
    text_add(line, step->gives_list && step->computed == 1 ? ", = " : " = ");
    *call_at = line->count;
    EACH (piece, step->call) {
        if (piece->kind == TERM_TEXT)
            text_add(line, piece->text);
        else if (piece->kind == TERM_VAR)
            add_name(line, piece->var->name);
        else if (!size_print(line, piece->size))
            return fail(printer->diag, printer->program->source, TAG_UNSUPPORTED,
                        "`%s` takes a number that is not a multiple of one run-time size",
                        step->results.at[0]->name);
        if (is_too_long(printer))
            return false;
    }
    return true;
}

static bool print_foreign(YamlPrinter *printer, const FxNode *step, const char *refusal) {
    FxNode called = foreign_call(&printer->foreign, step, refusal);
    size_t call_at;
    if (!write_statement(printer, &called, &call_at))
        return false;
    end_statement(printer);
    const char *name = step->results.at[0]->name;
    if (name != step->name)
        print_alias(printer, name, called.results.at[0]);
    return true;
}

static bool print_step(YamlPrinter *printer, const FxNode *step) {
    if (step->unplaced)
        return print_foreign(printer, step,
                             arena_format(printer->out.arena,
                                          "it has no place for the argument `%s`", step->unplaced));
    if (!step->call.count || !trial_knows(printer->trial, step))
        return print_foreign(printer, step, NULL);
    size_t call_at;
    Value value;
    if (!write_statement(printer, step, &call_at))
        return false;
    if (trial_eval(printer->trial, text_string(&printer->line) + call_at, &value)) {
        end_statement(printer);
        return trial_compare(printer->trial, step, value) || fail_trial(printer);
    }
    const Diagnostic *error = &printer->trial_diag->list.at[printer->trial_diag->list.count - 1];
    if (error->tag == TAG_LIMIT)
        return fail_trial(printer);
    return print_foreign(printer, step, arena_format(printer->out.arena, "%s", error->message));
}

static bool print_ops(YamlPrinter *printer) {
    const Program *program = printer->program;
    text_add(&printer->out, "ops:\n");
    EACH (input, program->inputs)
        print_aliases(printer, *input);
    EACH (step, program->steps) {
        if (!print_step(printer, *step))
            return false;
        for (size_t i = 0; i < (*step)->computed; i++) {
            print_aliases(printer, (*step)->results.at[i]);
            if (!trial_declare(printer->trial, (*step)->results.at[i]))
                return fail_trial(printer);
        }
    }
    EACH (output, program->outputs)
        print_alias(printer, output->name, output->var);
    return !is_too_long(printer);
}

static void print_results(Text *out, const Program *program) {
    const char *heading = "updates:\n";
    EACH (input, program->inputs) {
        if (!(*input)->update)
            continue;
        text_add(out, heading);
        add_key(out, (*input)->name);
        add_scalar(out, (*input)->update->name, "");
        text_char(out, '\n');
        heading = "";
    }
    EACH (output, program->outputs)
        text_format(out, "%s%s", output == program->outputs.at ? "outputs: [" : ", ", output->name);
    text_add(out, "]\n");
}

static bool print_all(YamlPrinter *printer) {
    print_dims(printer);
    if (!print_section(printer, SG_INPUT, "inputs:\n") ||
        !print_section(printer, SG_PARAM, "params:\n") ||
        !print_section(printer, SG_STATE, "state:\n") || !print_ops(printer))
        return false;
    print_results(&printer->out, printer->program);
    return true;
}

Export *print_plan(const Program *program, Arena *arena, Diag *diag) {
    Export *export = NEW(arena, Export);
    export->guards = program->guards;
    Arena *scratch = arena_new();
    Diag trial_diag = {.arena = scratch};
    YamlPrinter printer = {.program = program,
                           .diag = diag,
                           .trial_diag = &trial_diag,
                           .trial = trial_new(program, scratch, &trial_diag),
                           .foreign = {.arena = arena, .export = export},
                           .out.arena = arena,
                           .line.arena = scratch};
    bool printed = print_all(&printer);
    arena_free(scratch);
    SourceFile plan = {program->source.file->path, text_string(&printer.out), printer.out.count};
    export->plan = arena_copy(arena, &plan, sizeof plan);
    return printed ? export : NULL;
}
