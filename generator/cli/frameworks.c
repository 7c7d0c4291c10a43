#include "cli/frameworks.h"

#include "base/numbers.h"
#include "jax/jax.h"
#include "torch/torch.h"

static const Framework *const frameworks[] = {&framework_torch, &framework_jax};

bool framework_find(Diag *diag, const char *name, const Framework **framework) {
    Text names = {.arena = diag->arena};
    *framework = NULL;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
        if (strcmp(frameworks[i]->name, name) == 0)
            *framework = frameworks[i];
        text_format(&names, i + 1 < COUNT_OF(frameworks) ? ", %s" : " or %s", frameworks[i]->name);
    }
    return *framework || strcmp(name, "c") == 0 ||
           fail(diag, NOWHERE, TAG_USAGE, "--target is c%s, not `%s`", text_string(&names), name);
}
