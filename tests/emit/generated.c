#include "emit/generated.h"

#include "emit/header.h"
#include "emit/source.h"
#include "lock/write.h"
#include "support/load.h"

#include <criterion/criterion.h>

Generated generated_from(Arena *arena, const Plan *plan) {
    const Symbols *symbols = symbols_assign(arena, plan);
    Text header = {.arena = arena}, text = {.arena = arena};
    Text source = source_compose(arena, symbols, header_write(&header, symbols));
    lock_write(&text, plan, symbols);
    Diag diag = {.arena = arena};
    SourceFile *file = NEW(arena, SourceFile);
    *file = (SourceFile){"random.lock", text.at, .size = text.count};
    Lock *lock = lock_read(arena, &diag, file);
    cr_assert_not_null(lock, "%s%s", diag_text(&diag), text.at);
    return (Generated){header.at, source.at, lock};
}
