#include "import/pt2/foreign.h"
#include "import/pt2/guards.h"
#include "import/pt2/passes.h"

#include <inttypes.h>
#include <string.h>

// Each costs a pass over the graph.
enum { MOST_SYMBOLS_TRIED = 16 };

static bool read_program(Program *program, Source wanted_at) {
    Archive archive = {.arena = program->arena, .diag = program->diag, .source = program->source};
    json_t *model =
        archive_open(&archive, wanted_at) ? archive_read_json(&archive, GRAPH_MEMBER) : NULL;
    bool read = model && decode_program(program, model);
    json_decref(model);
    read = read && tie_weights(program, &archive);
    archive_close(&archive);
    return read;
}

static size_t foreign_calls(const Export *export) {
    size_t count = 0;
    EACH (op, export->foreign_ops)
        count += (*op)->results.count;
    return count;
}

// Why the symbols that are marked cannot all vary; NULL when they can.
static const char *objection(const Program *program, const Export *fixed) {
    Arena *arena = arena_new();
    Diag diag = {.arena = program->arena};
    const Export *export = print_plan(program, arena, &diag);
    const char *reason = export ? NULL : diag.list.at->message;
    if (export && foreign_calls(export) > foreign_calls(fixed)) {
        EACH (op, export->foreign_ops)
            if ((*op)->refusal && !reason)
                reason = arena_format(program->arena, "%s: %s", (*op)->first_call, (*op)->refusal);
    }
    arena_free(arena);
    return reason;
}

// Lets each symbol in turn be a run-time size if the plan still holds. Returns whether any is.
static bool free_symbols(const Program *program, const Export *fixed) {
    bool any = false;
    for (size_t i = 0; i < program->sizes.symbols.count; i++) {
        Symbol *symbol = program->sizes.symbols.at[i];
        const char *reason = NULL, *unread = program->guards->unread;
        if (symbol->hint <= 0)
            reason = "it is not a multiple of one symbol";
        else if (unread)
            reason = arena_format(program->arena, "shardgen cannot read the guard %s", unread);
        else if (i >= MOST_SYMBOLS_TRIED)
            reason = arena_format(program->arena, "the limit is %d symbols", MOST_SYMBOLS_TRIED);
        symbol->varies = !reason;
        if (symbol->varies) {
            guards_limit(program, symbol);
            reason = objection(program, fixed);
        }
        symbol->varies = !reason;
        any = any || !reason;
        if (!reason)
            continue;
        warn(program->diag, program->source, TAG_UNSUPPORTED,
             "dimension %d of `%s` cannot vary at run time, so it stays %" PRId64
             " as in the example inputs",
             symbol->dim, symbol->input->name, symbol->input->type->sizes[symbol->dim]->hint);
        diag_note(program->diag, "%s", reason);
    }
    return any;
}

// A plan's inputs are tensors, so a number that the caller passes stays as it was, unless it is
// also the size of one. Its symbol gets its hint, for the guards.
static void fix_numbers(const Program *program) {
    EACH (arg, program->arguments) {
        const SymbolicSize *size = arg->term.kind == TERM_SIZE ? arg->term.size : NULL;
        Symbol *symbol = size && size->symbols.count == 1 ? size->symbols.at[0] : NULL;
        if (!symbol || symbol->input)
            continue;
        symbol->hint = size->is_product && size->factor == 1 ? size->hint : 0;
        Text value = {.arena = program->arena};
        size_print(&value, size);
        warn(program->diag, program->source, TAG_UNSUPPORTED,
             "the number `%s` cannot vary at run time, so it stays %s as in the example inputs",
             arg->name, text_string(&value));
        diag_help(program->diag, "to let it vary, pass it as a tensor, or take it from one's size");
    }
}

static const Export *translate(Program *program, Arena *arena, Source wanted_at) {
    if (!read_program(program, wanted_at) || !lower_effects(program) || !prune_steps(program))
        return NULL;
    name_tensors(program);
    fix_numbers(program);
    program->guards = guards_read(arena, program);
    const Export *fixed = print_plan(program, arena, program->diag);
    return fixed && free_symbols(program, fixed) ? print_plan(program, arena, program->diag)
                                                 : fixed;
}

const Export *export_read(Arena *arena, Diag *diag, const char *path, Source wanted_at) {
    SourceFile *file = NEW(arena, SourceFile);
    file->path = arena_string(arena, path, strlen(path));
    Arena *scratch = arena_new();
    Program program = {.arena = scratch, .diag = diag, .source.file = file, .sizes.arena = scratch};
    const Export *export = translate(&program, arena, wanted_at);
    arena_free(scratch);
    return export;
}

bool export_check(Diag *diag, const Export *export, const Graph *graph) {
    return guards_check(export->guards, graph, diag) && foreign_check(diag, export, graph);
}
