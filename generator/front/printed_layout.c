// A pasted layout may lie inside the text of a larger object, and PyTorch joins placements without
// commas. Each of these parses as what stands on its right:
//
//     S(0)R                                           [S(0), R]
//     Spec(f32[8, 16](S(0)R))                         [S(0), R]
//     Spec(S(0)R on (8, 16))                          [S(0), R]
//     DTensorSpec(mesh=..., placements=(R,), ...)     (R,)
//     NamedSharding(mesh=..., spec=P('x',), ...)      P('x',)
//     P(unreduced={'x'})                              P(unreduced=['x'])
#include "front/printed_layout.h"

#include "base/words.h"
#include "front/mesh.h"
#include "syntax/lexer.h"

#include <ctype.h>
#include <string.h>

// The first `stop` that is outside brackets, or else where those around `at` close.
static const char *find_outside_brackets(const char *at, const char *stop) {
    for (int depth = 0; *at && (depth || !after_prefix(at, stop)); at++)
        if ((depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL)) < 0)
            break;
    return at;
}

// The part of the text that is the layout runs from the result to `*end`.
static const char *unwrap(const char *text, const char **end) {
    const char *start = strstr(text, "placements=");
    if (start || (start = strstr(text, "spec="))) {
        *end = find_outside_brackets(start, ",");
        return strchr(start, '=') + 1;
    }
    if (!(start = after_prefix(text, "Spec("))) {
        *end = text + strlen(text);
        return text;
    }
    if (islower((unsigned char)*start) && strchr(start, '(')) // the type and shape come first
        start = strchr(start, '(') + 1;
    *end = find_outside_brackets(start, " on ");
    return start;
}

// Past one placement as PyTorch's `str` gives it; NULL if there is none.
static const char *skip_placement(const char *at) {
    static const char *const calls[] = {"S(", "SS(", "_S(", "P(", "MaskP(", "_NormP("};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const char *inside = after_prefix(at, calls[i]);
        if (inside && (inside[-2] == 'P' || isdigit((unsigned char)*inside) || *inside == '-')) {
            const char *end = find_outside_brackets(inside, ")");
            return *end == ')' ? end + 1 : NULL;
        }
    }
    return *at == 'R' || *at == 'P' ? at + 1 : NULL;
}

// The number of placements in the text, if it is nothing else. Each is from `spans[i][0]` to
// `spans[i][1]`.
static size_t split_joined(const char *text, const char *end, const char *spans[][2], int *turns) {
    size_t count = 0;
    for (const char *at = text; at < end; count++) {
        if (count == MOST_WRITTEN_AXES)
            return 0;
        spans[count][0] = at;
        if (!(at = spans[count][1] = skip_placement(at)))
            return 0;
        if (at[0] == '[' && isdigit((unsigned char)at[1]) && at[2] == ']') {
            turns[count] = at[1] - '0';
            at += 3;
        }
    }
    return count;
}

static Expr *parse_span(Arena *arena, Diag *diag, const Node *node, const char *start,
                        const char *end) {
    char *text = arena_string(arena, start, (size_t)(end - start));
    for (char *at = strstr(text, "reduced="); at && (at = strpbrk(at, "{}"));)
        *at = *at == '{' ? '[' : ']';
    return parse_expression(arena, diag, text, source_after(node->source, node->code, start));
}

Expr *parse_printed_layout(Constants constants, const Node *whole, int turns[MOST_WRITTEN_AXES]) {
    Arena *arena = constants.job->arena;
    Diag *diag = constants.diag;
    const Node *node = whole->count == 1 ? whole->at->value : whole; // as in `[S(0)R]`
    const char *end, *start = unwrap(node->code, &end), *spans[MOST_WRITTEN_AXES][2];
    bool is_axis = mesh_written_axis(constants.job->target, node->text) >= 0; // such as `PP`
    size_t count = is_axis ? 0 : split_joined(start, end, spans, turns);
    if (count < 2)
        return whole->kind == NODE_SCALAR ? parse_span(arena, diag, node, start, end)
                                          : parse_node(arena, diag, whole);
    Expr *list =
        arena_copy(arena, &(Expr){.kind = EXPR_LIST, .source = node->source}, sizeof *list);
    for (size_t i = 0; i < count; i++) {
        Expr *placement = parse_span(arena, diag, node, spans[i][0], spans[i][1]);
        if (!placement)
            return NULL;
        PUSH(arena, list->operands, placement);
    }
    return list;
}
