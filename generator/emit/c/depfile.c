#include "emit/c/depfile.h"

#include <string.h>

static bool add_path(Text *out, Diag *diag, const char *path) {
    if (strpbrk(path, "\n\r\t;=|"))
        return fail(diag, NOWHERE, TAG_IO,
                    "a depfile cannot name %s: Make has no way to quote `;`, `=`, `|`, a tab or a "
                    "line break",
                    path);
    for (size_t backslashes = 0; *path; path++) {
        if (strchr(" #:", *path))
            for (size_t i = 0; i <= backslashes; i++)
                text_char(out, '\\');
        if (*path == '$')
            text_char(out, '$');
        text_char(out, *path);
        backslashes = *path == '\\' ? backslashes + 1 : 0;
    }
    return true;
}

bool depfile_write(Text *out, Diag *diag, Strings targets, Strings sources) {
    EACH (target, targets) {
        text_add(out, target == targets.at ? "" : " ");
        if (!add_path(out, diag, *target))
            return false;
    }
    text_char(out, ':');
    EACH (source, sources) {
        text_add(out, " \\\n  ");
        if (!add_path(out, diag, *source))
            return false;
    }
    text_char(out, '\n');
    // An empty rule for each include, so that Make goes on when one is deleted.
    for (size_t i = 1; i < sources.count; i++) {
        text_char(out, '\n');
        add_path(out, diag, sources.at[i]);
        text_add(out, ":\n");
    }
    return true;
}
