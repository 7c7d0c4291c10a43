#include "vocabulary.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef enum Alphabet { AS_BYTES, AS_PIECES, AS_TEXT } Alphabet;

struct Vocabulary {
    json_t *root;
    int size;
    struct {
        const char *spelling;
        Alphabet alphabet;
    } tokens[];
};

static void add(Vocabulary *vocabulary, const json_t *id, const char *spelling, Alphabet alphabet) {
    json_int_t token = json_is_integer(id) ? json_integer_value(id) : -1;
    if (token >= 0 && token < vocabulary->size) {
        vocabulary->tokens[token].spelling = spelling;
        vocabulary->tokens[token].alphabet = alphabet;
    }
}

Vocabulary *vocabulary_read(const char *folder, const char *file, int size) {
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    json_error_t error = {.text = "out of memory"};
    Vocabulary *vocabulary =
        calloc(1, sizeof *vocabulary + (size_t)size * sizeof *vocabulary->tokens);
    if (!vocabulary || !(vocabulary->root = json_load_file(path, 0, &error))) {
        fprintf(stderr, "%s: %s\n", path, error.text);
        free(vocabulary);
        return NULL;
    }
    vocabulary->size = size;
    json_t *model = json_object_get(vocabulary->root, "model"), *entry;
    json_t *ids = json_is_object(model) ? json_object_get(model, "vocab") : vocabulary->root;
    Alphabet alphabet =
        json_is_true(json_object_get(model, "byte_fallback")) ? AS_PIECES : AS_BYTES;
    const char *spelling;
    json_object_foreach(ids, spelling, entry) add(vocabulary, entry, spelling, alphabet);
    size_t i;
    json_array_foreach(json_object_get(vocabulary->root, "added_tokens"), i, entry)
        add(vocabulary, json_object_get(entry, "id"),
            json_string_value(json_object_get(entry, "content")), AS_TEXT);
    return vocabulary;
}

void vocabulary_free(Vocabulary *vocabulary) {
    if (vocabulary)
        json_decref(vocabulary->root);
    free(vocabulary);
}

// Each character stands for one byte, as in GPT-2. Visible Latin-1 characters stand for themselves,
// and U+0100 onwards for the other bytes in order: 0 to 32, 127 to 160, and 173.
static void print_bytes(const char *spelling, FILE *out) {
    for (const unsigned char *at = (const void *)spelling; *at; at++) {
        int character = *at >= 0xc0 ? (at[0] & 0x1f) << 6 | (at[1] & 0x3f) : *at;
        int other = character - 0x100;
        at += *at >= 0xc0;
        fputc(other < 0 ? character : other <= 32 ? other : other <= 66 ? other + 94 : 173, out);
    }
}

// SentencePiece writes a space as U+2581, and a lone byte as `<0x0A>`.
static void print_piece(const char *spelling, FILE *out) {
    static const char space[] = "\u2581";
    if (strlen(spelling) == 6 && strncmp(spelling, "<0x", 3) == 0) {
        fputc((int)strtol(spelling + 1, NULL, 16), out);
        return;
    }
    for (const char *at = spelling; *at;) {
        bool is_space = strncmp(at, space, strlen(space)) == 0;
        fputc(is_space ? ' ' : *at, out);
        at += is_space ? strlen(space) : 1;
    }
}

void vocabulary_print(const Vocabulary *vocabulary, int token, FILE *out) {
    const char *spelling = vocabulary->tokens[token].spelling;
    Alphabet alphabet = vocabulary->tokens[token].alphabet;
    if (spelling && alphabet == AS_BYTES)
        print_bytes(spelling, out);
    else if (spelling && alphabet == AS_PIECES)
        print_piece(spelling, out);
    else if (spelling)
        fputs(spelling, out);
}
