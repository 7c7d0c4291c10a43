// The values of single tokens.
#pragma once

#include "base/diag.h"
#include "ir/value.h"
#include "syntax/lexer.h"

// `true`, `None`, `inf` and the like. False for any other name.
bool literal_word(const Token *token, Value *value);

// Of a number or a string.
bool literal_value(Arena *arena, Diag *diag, const Token *token, Value *value);

// Reports a token that is not what was `expected`, with advice if it is a common slip.
bool fail_at_token(Diag *diag, const Token *token, const char *expected);
