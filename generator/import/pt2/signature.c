// The inputs and outputs of the exported program.
#include "import/pt2/passes.h"

#include <string.h>

enum { SCHEMA_MAJOR = 8 };

static void add_symbol(Program *program, Symbol *symbol, const Var *input, int dim,
                       const json_t *ranges) {
    const json_t *range = json_object_get(ranges, symbol->id);
    symbol->input = input;
    symbol->dim = dim;
    symbol->index = program->sizes.symbols.count;
    symbol->lower = json_integer_value(json_object_get(range, "min_val"));
    symbol->upper = json_integer_value(json_object_get(range, "max_val"));
    PUSH(program->arena, program->sizes.symbols, symbol);
}

// The first input that has a multiple of a symbol as a dimension gives that symbol its hint. With
// `any`, the symbols of other dimensions are added too, without one.
static void find_symbols(Program *program, const Var *input, const json_t *ranges, bool any) {
    for (int dim = 0; dim < input->type->dim_count; dim++) {
        const SymbolicSize *size = input->type->sizes[dim];
        bool is_multiple = size->symbols.count == 1 && size->is_product && size->factor > 0;
        EACH (symbol, size->symbols) {
            if ((*symbol)->input || !(is_multiple || any))
                continue;
            (*symbol)->hint = is_multiple ? size->hint / size->factor : 0;
            add_symbol(program, *symbol, input, dim, ranges);
        }
    }
}

// An argument that is no tensor: a constant, or a number that the export left symbolic.
static bool decode_number(Namespace *top, json_t *argument) {
    Program *program = top->program;
    json_t *value;
    Arg arg = {.name = "", .term = text_term("None")};
    if (strncmp(json_variant(argument, &value), "as_sym_", 7) == 0) {
        const char *name = json_text(value, "as_name");
        arg.name = clean_name(program->arena, name, strlen(name));
        if (!decode_term(top, argument, &arg.term))
            return false;
    }
    PUSH(program->arena, program->arguments, arg);
    return true;
}

static bool decode_input(Namespace *top, json_t *spec, const json_t *ranges, Map *by_name) {
    Program *program = top->program;
    json_t *fields, *tensor;
    const char *kind = json_variant(spec, &fields);
    bool is_user = strcmp(kind, "user_input") == 0;
    tensor = json_object_get(fields, "arg");
    if (is_user)
        tensor = json_object_get(tensor, "as_tensor");
    const char *name = is_user ? json_text(tensor, "name")
                               : json_text(fields, arena_format(program->arena, "%s_name", kind));
    if ((is_user && !tensor) || strcmp(kind, "constant_input") == 0)
        return decode_number(top, json_object_get(fields, "arg"));
    if (!*name || strcmp(kind, "custom_obj") == 0)
        return true; // not a tensor
    Var *var = define_var(top, tensor, is_user ? SG_INPUT : SG_PARAM);
    if (!var)
        return false;
    var->name = clean_name(program->arena, name, strlen(name));
    var->frozen = !is_user && strcmp(kind, "parameter") != 0;
    var->differentiable = !var->frozen && sg_dtype_is_float(var->type->dtype);
    *map_name_slot(program->arena, &by_name[is_user], name) = var;
    PUSH(program->arena, program->inputs, var);
    if (is_user)
        PUSH(program->arena, program->arguments, (Arg){.name = var->name, .term = var_term(var)});
    find_symbols(program, var, ranges, false);
    return true;
}

// A graph without writes in place returns each buffer or input that it changes.
static bool decode_update(Program *program, const json_t *fields, Term value, const Map *by_name) {
    Var *target = map_find_name(&by_name[true], json_text(fields, "user_input_name"));
    if (!target)
        target = map_find_name(&by_name[false], json_text(fields, "buffer_name"));
    if (!target)
        target = map_find_name(&by_name[false], json_text(fields, "parameter_name"));
    if (!target || value.kind != TERM_VAR)
        return fail_damaged(program, "an output changes no known tensor");
    target->update = value.var;
    return true;
}

static bool decode_outputs(Namespace *top, const json_t *specs, const Map *by_name) {
    Program *program = top->program;
    const json_t *outputs = json_object_get(top->graph, "outputs");
    size_t number = 0;
    for (size_t i = 0; i < json_array_size(specs); i++) {
        json_t *fields;
        const char *kind = json_variant(json_array_get(specs, i), &fields);
        Term term;
        if (strcmp(kind, "token") == 0)
            continue;
        if (!decode_term(top, json_array_get(outputs, i), &term))
            return false;
        if (strstr(kind, "_mutation")) {
            if (!decode_update(program, fields, term, by_name))
                return false;
            continue;
        }
        const char *name = arena_format(program->arena, "output.%zu", number++);
        if (term.kind == TERM_VAR)
            PUSH(program->arena, program->outputs, (ProgramOutput){name, term.var});
    }
    return program->outputs.count ||
           fail(program->diag, program->source, TAG_UNSUPPORTED, "the model returns no tensor");
}

static bool check_version(const Program *program, const json_t *model) {
    const json_t *major = json_object_get(json_object_get(model, "schema_version"), "major");
    if (!json_is_integer(major))
        return fail_damaged(program, "it has no schema version");
    if (json_integer_value(major) == SCHEMA_MAJOR)
        return true;
    fail(program->diag, program->source, TAG_UNSUPPORTED,
         "the export has schema version %lld, and shardgen reads version %d",
         (long long)json_integer_value(major), SCHEMA_MAJOR);
    return diag_help(program->diag, json_integer_value(major) > SCHEMA_MAJOR
                                        ? "upgrade shardgen"
                                        : "export it again with a newer PyTorch");
}

bool decode_program(Program *program, const json_t *model) {
    if (!check_version(program, model))
        return false;
    const json_t *module = json_object_get(model, "graph_module");
    const json_t *signature = json_object_get(module, "signature");
    const json_t *inputs = json_object_get(signature, "input_specs");
    const json_t *outputs = json_object_get(signature, "output_specs");
    const json_t *ranges = json_object_get(model, "range_constraints");
    if (!json_is_array(inputs) || !json_is_array(outputs))
        return fail_damaged(program, "it has no signature");
    Namespace top = {.program = program, .graph = json_object_get(module, "graph")};
    Map by_name[2] = {0}; // what the model holds, and what its caller passes
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (!decode_input(&top, json_array_get(inputs, i), ranges, by_name))
            return false;
    EACH (input, program->inputs)
        find_symbols(program, *input, ranges, true);
    const json_t *guards = json_object_get(model, "guards_code");
    for (size_t i = 0; i < json_array_size(guards); i++) {
        const char *code = json_string_value(json_array_get(guards, i));
        PUSH(program->arena, program->guards_code,
             arena_format(program->arena, "%s", code ? code : ""));
    }
    return decode_nodes(&top) && decode_outputs(&top, outputs, by_name);
}
