// Writes a node as a call, as its row says.
#include "import/pt2/aten.h"

#include <string.h>

static void add_text(Arena *arena, FxNode *node, const char *text) {
    PUSH(arena, node->call, text_term(text));
}

static void add_term(Arena *arena, FxNode *node, Term term) {
    if (term.kind != TERM_LIST) {
        PUSH(arena, node->call, term);
        return;
    }
    add_text(arena, node, "[");
    EACH (item, term.list) {
        if (item != term.list.at)
            add_text(arena, node, ", ");
        PUSH(arena, node->call, *item);
    }
    add_text(arena, node, "]");
}

// ATen has numbers where users write words.
static Term arg_term(const Arg *arg) {
    static const struct {
        const char *arg, *number, *word;
    } words[] = {{"reduction", "0", "\"none\""},
                 {"reduction", "1", "\"mean\""},
                 {"reduction", "2", "\"sum\""},
                 {"padding_idx", "-1", "None"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (term_is(&arg->term, words[i].number) && strcmp(arg->name, words[i].arg) == 0)
            return text_term(words[i].word);
    return arg->term;
}

static void add_result_dtype(Arena *arena, FxNode *node) {
    add_text(arena, node, "\"");
    add_text(arena, node, sg_dtype_name(node->results.at[0]->type->dtype));
    add_text(arena, node, "\"");
}

static void add_result_shape(Arena *arena, FxNode *node) {
    const Type *type = node->results.at[0]->type;
    Term sizes[SG_MAX_DIMS];
    for (int dim = 0; dim < type->dim_count; dim++)
        sizes[dim] = (Term){.kind = TERM_SIZE, .size = type->sizes[dim]};
    add_term(arena, node, (Term){.kind = TERM_LIST, .list = {sizes, (size_t)type->dim_count}});
}

// `hole` is the text after a `{`.
static const Arg *arg_of_hole(const FxNode *node, const char *hole) {
    bool is_self = strncmp(hole, "self}", 5) == 0 && node->args.count;
    return is_self ? node->args.at : fx_node_arg(node, hole, strcspn(hole, "=}"));
}

static bool fill_hole(Arena *arena, FxNode *node, const char *hole) {
    size_t length = strcspn(hole, "=}");
    const Arg *arg = arg_of_hole(node, hole);
    const char *fallback = hole + length + 1;
    if (strncmp(hole, "$dtype", length) == 0)
        add_result_dtype(arena, node);
    else if (strncmp(hole, "$shape", length) == 0)
        add_result_shape(arena, node);
    else if (arg)
        add_term(arena, node, arg_term(arg));
    else if (hole[length] == '=')
        add_text(arena, node, arena_string(arena, fallback, strcspn(fallback, "}")));
    else
        return false;
    return true;
}

static bool fill_template(Arena *arena, FxNode *node, const char *template) {
    while (*template) {
        size_t length = strcspn(template, "{");
        if (length)
            add_text(arena, node, arena_string(arena, template, length));
        template += length;
        if (*template && !fill_hole(arena, node, template + 1))
            return false;
        template = *template ? strchr(template, '}') + 1 : template;
    }
    return true;
}

// The name of the first argument that the template would lose.
static const char *find_unplaced(const FxNode *node, const char *template) {
    EACH (arg, node->args) {
        const char *hole = strchr(template, '{');
        while (hole && arg_of_hole(node, hole + 1) != arg)
            hole = strchr(hole + 1, '{');
        if (!hole && !aten_can_drop(node->op, arg->name))
            return arg->name;
    }
    return NULL;
}

// A keyword that is None says what its absence does.
static bool is_left_out(const FxNode *node, const Arg *arg) {
    return arg->is_keyword && (term_is(&arg->term, "None") || aten_can_drop(node->op, arg->name));
}

static void pass_arguments(Arena *arena, const AtenRow *row, FxNode *node) {
    add_text(arena, node, row->call ? row->call : node->op);
    add_text(arena, node, "(");
    const char *separator = "";
    EACH (arg, node->args) {
        if (is_left_out(node, arg))
            continue;
        add_text(arena, node, separator);
        if (arg->is_keyword) {
            add_text(arena, node, arg->name);
            add_text(arena, node, "=");
        }
        add_term(arena, node, arg_term(arg));
        separator = ", ";
    }
    if (row->flags & ATEN_TYPED) {
        add_text(arena, node, ", dtype=");
        add_result_dtype(arena, node);
    }
    add_text(arena, node, ")");
}

void aten_spell(Arena *arena, const AtenRow *row, FxNode *node) {
    if (!row->call || !strchr(row->call, '{')) {
        pass_arguments(arena, row, node);
        return;
    }
    node->unplaced = find_unplaced(node, row->call);
    if (node->unplaced || !fill_template(arena, node, row->call))
        node->call.count = 0;
}
