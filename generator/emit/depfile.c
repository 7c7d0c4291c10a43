#include "emit/depfile.h"

#include <string.h>

// Backslashes before a quoted character are doubled; others stand for themselves.
static void add_path(Text *out, const char *path, const char *quoted) {
    for (size_t backslashes = 0; *path; path++) {
        if (strchr(quoted, *path))
            for (size_t i = 0; i <= backslashes; i++)
                text_char(out, '\\');
        if (*path == '$')
            text_char(out, '$');
        text_char(out, *path);
        backslashes = *path == '\\' ? backslashes + 1 : 0;
    }
}

static void add_target(Text *out, const char *path) {
    add_path(out, path, " #:%");
}

static bool can_spell(Diag *diag, Strings paths) {
    EACH (path, paths)
        if (strpbrk(*path, "\n\r\t;=|"))
            return fail(diag, NOWHERE, TAG_IO,
                        "a depfile cannot name %s: Make has no way to quote `;`, `=`, `|`, a tab "
                        "or a line break",
                        *path);
    return true;
}

bool depfile_write(Text *out, Diag *diag, Strings targets, Strings sources) {
    if (!can_spell(diag, targets) || !can_spell(diag, sources))
        return false;
    EACH (target, targets) {
        text_add(out, target == targets.at ? "" : " ");
        add_target(out, *target);
    }
    text_char(out, ':');
    EACH (source, sources) {
        text_add(out, " \\\n  ");
        add_path(out, *source, " #:");
    }
    text_char(out, '\n');
    // An empty rule for each include, so that Make goes on when one is deleted.
    for (size_t i = 1; i < sources.count; i++) {
        text_char(out, '\n');
        add_target(out, sources.at[i]);
        text_add(out, ":\n");
    }
    return true;
}
