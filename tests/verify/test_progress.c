#include "verify/progress.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(progress, shows_only_in_a_long_run_and_is_then_wiped) {
    char *shown;
    size_t size;
    Progress progress = {.out = open_memstream(&shown, &size)};
    progress_show(&progress, "run", 0, 9);
    progress_clear(&progress);
    progress.due -= 1; // as if a second had passed
    progress_show(&progress, "run", 3, 9);
    progress_clear(&progress);
    fclose(progress.out);
    cr_assert_str_eq(shown, "\rrun: step 4 of 9\033[K\r\033[K");
    free(shown);
}
