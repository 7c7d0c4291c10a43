#include "vocabulary.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdlib.h>

struct Vocabulary {
    json_t *ids; // by spelling
    const char *spellings[];
};

static bool fill(Vocabulary *vocabulary, const char *path, int size) {
    json_error_t error;
    vocabulary->ids = json_load_file(path, 0, &error);
    if (!vocabulary->ids) {
        fprintf(stderr, "gpt2: %s: %s\n", path, error.text);
        return false;
    }
    const char *spelling;
    json_t *id;
    json_object_foreach(vocabulary->ids, spelling, id) {
        if (json_integer_value(id) >= 0 && json_integer_value(id) < size)
            vocabulary->spellings[json_integer_value(id)] = spelling;
    }
    for (int token = 0; token < size; token++) {
        if (!vocabulary->spellings[token]) {
            fprintf(stderr, "gpt2: %s has no token %d\n", path, token);
            return false;
        }
    }
    return true;
}

Vocabulary *vocabulary_read(const char *folder, int size) {
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/vocab.json", folder);
    Vocabulary *vocabulary = calloc(1, sizeof *vocabulary + (size_t)size * sizeof(const char *));
    if (vocabulary && fill(vocabulary, path, size))
        return vocabulary;
    vocabulary_free(vocabulary);
    return NULL;
}

void vocabulary_free(Vocabulary *vocabulary) {
    if (vocabulary)
        json_decref(vocabulary->ids);
    free(vocabulary);
}

// Each character of a spelling stands for one byte. Visible Latin-1 characters stand for
// themselves, and U+0100 onwards for the other bytes in order: 0 to 32, 127 to 160, and 173.
static int byte_of(int character) {
    int other = character - 0x100;
    return other < 0 ? character : other <= 32 ? other : other <= 66 ? other + 94 : 173;
}

void vocabulary_print(const Vocabulary *vocabulary, int token, FILE *out) {
    for (const unsigned char *at = (const void *)vocabulary->spellings[token]; *at; at++) {
        int character = *at;
        if (character >= 0xc0)
            character = (character & 0x1f) << 6 | (*++at & 0x3f);
        fputc(byte_of(character), out);
    }
}
