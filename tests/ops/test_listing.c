// The table of ops, the `ops` command, and the docs that it fills.
#include "base/file.h"
#include "ops/infer.h"
#include "ops/library.h"
#include "support/fixture.h"
#include "support/scratch.h"

#include <string.h>

ARENA_SUITE(listing);

extern const OpFamily collectives_family; // the tests of techniques run these

Test(listing, every_op_has_examples_and_names_of_its_own) {
    Library *library = library_new(arena);
    for (const OpFamily *const *family = op_families; *family; family++)
        EACH (def, **family) {
            const OpDef *found = op_find(library, def->name);
            EACH (alias, def->aliases)
                cr_expect_eq(op_find(library, *alias), found, "%s", *alias);
            while (found && found != def)
                found = next_overload(found);
            cr_expect(found, "%s is hidden by another op", def->name);
            cr_expect(def->examples.count || def->infer == refuse_data_dependent ||
                          !strcmp(def->name, "size") || *family == &collectives_family,
                      "%s has no example, so nothing tests it", def->name);
        }
}

Test(listing, the_command_shows_one_op_or_the_nearest_name) {
    Scratch scratch = scratch_new();
    assert_contains(
        scratch_succeed(&scratch, "shardgen ops torch.mm"),
        "mm(input, mat2)\n    mm(f32[5, 3], f32[3, 4])\n        a b, b c -> a c; sum b;");
    assert_contains(scratch_succeed(&scratch, "shardgen ops"),
                    "# Losses\n\nmse_loss(input, target");
    assert_refused(scratch_run(&scratch, "shardgen ops sofmax"), "softmax");
    scratch_free(&scratch);
}

Test(listing, the_docs_end_with_the_present_list) {
    Scratch scratch = scratch_new();
    Diag diag = {.arena = arena};
    const SourceFile *docs = file_read(arena, &diag, SOURCE_DIR "/docs/ops.md", 1 << 20, NOWHERE);
    const char *list = docs ? strstr(docs->text, "### Arithmetic") : NULL;
    cr_assert(list && !strcmp(list, scratch_succeed(&scratch, "shardgen ops --format markdown")),
              "replace the end of docs/ops.md with `shardgen ops --format markdown`");
    scratch_free(&scratch);
}
