// Writes a node as a call, as its row says. A template is parsed once, with each hole as a name in
// backticks, and then copied with the node's arguments in the holes:
//
//     aten.slice(self=x, dim=1, end=4)
//     "slice({self}, {dim=0}, {start=None}, {end=None}, {step=1})"
//     slice(x, 1, None, 4, 1)
#include "import/pt2/aten.h"

#include "base/words.h"

#include <string.h>

static Term string_term(const char *string) {
    return literal_term((Value){VALUE_STRING, .string = string});
}

// ATen has numbers where users write words.
static Term arg_term(const ImportStatement *node, const Arg *arg) {
    static const char *const choices[][4] = {
        {"reduction", "none", "mean", "sum"},
        {"mode", "sum", "mean", "max"},
        {"interpolation_mode", "bilinear", "nearest", "bicubic"},
        {"padding_mode", "zeros", "border", "reflection"}};
    int64_t number = term_is(&arg->term, VALUE_INT) ? arg->term.literal.integer : INT64_MAX;
    for (size_t i = 0; number >= 0 && number < 3 && i < COUNT_OF(choices); i++)
        if (strcmp(arg->name, choices[i][0]) == 0)
            return string_term(choices[i][1 + number]);
    if (term_is(&arg->term, VALUE_NONE) && !strcmp(arg->name, "nan"))
        return literal_term(int_value(0));
    // -1 stands for no padding, but for the last row in the one op whose argument may be None.
    bool lacks_padding =
        number == -1 && !strcmp(arg->name, "padding_idx") && strcmp(node->op, "embedding_bag") != 0;
    return lacks_padding ? literal_term((Value){0}) : arg->term;
}

static const Expr *parse_template(Decoder *decoder, const char *template) {
    void **slot = map_slot(decoder->arena, &decoder->templates, &template, sizeof template);
    if (!*slot) {
        char *text = arena_string(decoder->arena, template, strlen(template));
        for (char *brace = text; (brace = strpbrk(brace, "{}"));)
            *brace = '`';
        *slot = parse_expression(decoder->arena, decoder->model->diag, text, NOWHERE);
    }
    return *slot;
}

typedef struct Filling {
    Decoder *decoder;
    ImportStatement *node;
    bool *placed; // by argument
    bool lacks_argument;
} Filling;

// What a hole stands for. False for an argument that the node lacks.
static bool find_hole(Filling *filling, const char *hole, Term sizes[SG_MAX_DIMS], Term *term) {
    const ImportStatement *node = filling->node;
    const TensorType *type = node->results.at[0]->type;
    if (*hole == '$') {
        for (int dim = 0; dim < type->dim_count; dim++)
            sizes[dim] = (Term){TERM_SIZE, .size = type->sizes[dim]};
        *term = strcmp(hole, "$dtype") == 0
                    ? string_term(sg_dtype_name(type->dtype))
                    : (Term){TERM_LIST, .items = {sizes, (size_t)type->dim_count}};
        return true;
    }
    size_t length = strcspn(hole, "=");
    EACH (arg, node->args) {
        if (!strcmp(hole, "self") || (!strncmp(arg->name, hole, length) && !arg->name[length])) {
            *term = arg_term(node, arg);
            return filling->placed[arg - node->args.at] = true;
        }
    }
    return false;
}

static Expr *fill(Filling *filling, const Expr *template, Expr *parent) {
    ImportModel *model = filling->decoder->model;
    Term term = literal_term(template->literal), sizes[SG_MAX_DIMS];
    if (template->kind == EXPR_CALL) {
        Expr *call = expr_add(model, parent, EXPR_CALL, template->name);
        EACH (operand, template->operands)
            fill(filling, *operand, call)->keyword = (*operand)->keyword;
        return call;
    }
    if (template->kind == EXPR_OPERATOR) // the sign of an integer
        term.literal = (Value){VALUE_INT, .integer = -template->operands.at[0]->literal.integer};
    if (template->kind == EXPR_NAME && !find_hole(filling, template->name, sizes, &term)) {
        const char *equals = strchr(template->name, '=');
        if (equals)
            return fill(filling, parse_template(filling->decoder, equals + 1), parent);
        filling->lacks_argument = true;
    }
    return term_add(model, filling->node, parent, term);
}

static Expr *pass_arguments(ImportModel *model, const AtenRow *row, ImportStatement *node) {
    const char *name = row->call ? row->call : node->op;
    name = after_prefix(name, "fft_") ? after_prefix(name, "fft_") : name;
    name = after_prefix(name, "special_") ? after_prefix(name, "special_") : name;
    Expr *call = expr_add(model, NULL, EXPR_CALL, name);
    // A keyword that is None says what its absence does.
    EACH (arg, node->args)
        if (!arg->is_keyword ||
            !(term_is(&arg->term, VALUE_NONE) || aten_can_drop(node->op, arg->name)))
            term_add(model, node, call, arg_term(node, arg))->keyword =
                arg->is_keyword || (row->flags & ATEN_BY_NAME && arg > node->args.at) ? arg->name
                                                                                      : NULL;
    const char *dtype = sg_dtype_name(node->results.at[0]->type->dtype);
    if (row->flags & ATEN_TYPED)
        term_add(model, node, call, string_term(dtype))->keyword = "dtype";
    return call;
}

Expr *aten_call(Decoder *decoder, const AtenRow *row, ImportStatement *node) {
    if (!row->call || !strchr(row->call, '{'))
        return pass_arguments(decoder->model, row, node);
    Filling filling = {decoder, node, .placed = NEW_ARRAY(decoder->arena, bool, node->args.count)};
    Expr *call = fill(&filling, parse_template(decoder, row->call), NULL);
    EACH (arg, node->args)
        if (!node->refusal && !filling.placed[arg - node->args.at] &&
            !term_is(&arg->term, VALUE_NONE) && !aten_can_drop(node->op, arg->name))
            node->refusal =
                arena_format(decoder->arena, "it has no place for the argument `%s`", arg->name);
    return node->refusal || filling.lacks_argument ? NULL : call;
}
