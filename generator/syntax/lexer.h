// The tokens of statements, shapes and placements.
#pragma once

#include "base/diag.h"

// A token of one punctuation character has that character as its kind.
enum {
    TOKEN_END = 0,
    TOKEN_NAME = 256,
    TOKEN_INTEGER,
    TOKEN_REAL,
    TOKEN_STRING,
    TOKEN_POWER,
    TOKEN_FLOOR_DIVIDE,
    TOKEN_OTHER, // anything that the language has no use for
};

typedef struct Token {
    int kind;
    const char *text;
    size_t length;
    Source source;
} Token;

// Start from `Lexer lexer = {text, source}`.
typedef struct Lexer {
    const char *at;
    Source source;
} Lexer;

Token lexer_next(Lexer *lexer);

// The position of `end`, in a text that starts at `source`.
Source source_after(Source source, const char *text, const char *end);
