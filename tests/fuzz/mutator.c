// Mutations that keep the syntax of YAML, JSON and statements, so that most get past the parser.
// They work on terms: a word, a quoted string, or brackets with all that they hold.
#include "base/text.h"
#include "support/random.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

// clang-format off
static const char *const edge_values[] = {
    "0", "0", "1", "-1", "2", "-2", "3", "7", "8", "9", "64", "65", "1024", "1048576", "2147483647",
    "2147483648", "-2147483649", "4294967296", "1152921504606846976", "4611686018427387904",
    "9223372036854775807", "-9223372036854775807", "0.5", "1e308", "-1e308", "1e-320", "inf", "nan",
    "true", "null", "None", "[]", "{}", "\"\""};
// clang-format on

typedef struct Term {
    size_t start, end;
} Term;

static bool in_word(uint8_t byte) {
    return isalnum(byte) || byte == '_';
}

static size_t end_of_brackets(const uint8_t *bytes, size_t size, size_t at) {
    int depth = 0;
    do {
        uint8_t byte = bytes[at++];
        depth += (byte == '(' || byte == '[' || byte == '{') -
                 (byte == ')' || byte == ']' || byte == '}');
    } while (depth > 0 && at < size);
    return at;
}

// The term at or after a random place; with `numeric`, the next that has a digit.
static Term pick_term(Random *random, const uint8_t *bytes, size_t size, bool numeric) {
    size_t at = (size_t)random_between(random, 0, (int)size - 1);
    while (at + 1 < size &&
           !(numeric ? isdigit(bytes[at]) : in_word(bytes[at]) || strchr("([{", bytes[at])))
        at++;
    if (!in_word(bytes[at]))
        return (Term){at, end_of_brackets(bytes, size, at)};
    Term term = {at, at};
    while (term.start > 0 &&
           (numeric ? isdigit(bytes[term.start - 1]) : in_word(bytes[term.start - 1])))
        term.start--;
    while (term.end < size && (numeric ? isdigit(bytes[term.end]) : in_word(bytes[term.end])))
        term.end++;
    bool quoted =
        term.start && term.end < size && bytes[term.start - 1] == '"' && bytes[term.end] == '"';
    return (Term){term.start - quoted, term.end + quoted};
}

static const char *replacement(Arena *arena, Random *random, const uint8_t *bytes, size_t size,
                               Term *term) {
    int kind = random_between(random, 0, 7);
    *term = pick_term(random, bytes, size, kind < 3);
    if (kind <= 3)
        return edge_values[random_between(random, 0, COUNT_OF(edge_values) - 1)];
    Term other = kind == 4 ? *term : pick_term(random, bytes, size, false);
    const char *text =
        arena_string(arena, (const char *)bytes + other.start, other.end - other.start);
    if (kind == 4)
        return arena_format(arena, "%s, %s", text, text);
    if (kind > 5)
        return text;
    term->end += term->end < size && bytes[term->end] == ',';
    return "";
}

static bool is_same_word(const uint8_t *bytes, size_t size, Term word, size_t at) {
    size_t length = word.end - word.start, end = at + length;
    return end <= size && bytes[at] == bytes[word.start] &&
           memcmp(bytes + at, bytes + word.start, length) == 0 &&
           (!at || !in_word(bytes[at - 1])) && (end == size || !in_word(bytes[end]));
}

// Some replace a term everywhere, since sizes and names must agree for an input to be accepted.
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    Random random = {seed};
    if (!size || random_between(&random, 0, 3) == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    Text mutant = {.arena = arena_new()};
    Term term;
    const char *text = replacement(mutant.arena, &random, bytes, size, &term);
    bool everywhere = random_between(&random, 0, 3) == 0;
    size_t copied = 0, last = everywhere ? size - 1 : term.start;
    for (size_t at = everywhere ? 0 : term.start; at <= last && mutant.count <= room; at++) {
        if (at < copied || (at != term.start && !is_same_word(bytes, size, term, at)))
            continue;
        text_bytes(&mutant, (const char *)bytes + copied, at - copied);
        text_add(&mutant, text);
        copied = at + term.end - term.start;
    }
    text_bytes(&mutant, (const char *)bytes + copied, size - copied);
    if (mutant.count && mutant.count <= room)
        memcpy(bytes, mutant.at, size = mutant.count);
    arena_free(mutant.arena);
    return size;
}
