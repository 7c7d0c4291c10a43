// Users' text as YAML, so that any parser reads it back as the same string.
#pragma once

#include "base/text.h"

void yaml_quoted(Text *out, const char *string);

// For use inside brackets or braces. Quoted only where it has to be.
void yaml_scalar(Text *out, const char *string);

// Starts a line of a section: `  NAME: `.
void yaml_line_key(Text *out, const char *name);
