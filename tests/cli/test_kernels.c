#include "stacked.h"

#include <dlfcn.h>
#include <shardgen/context.h>
#include <shardgen/threads.h>

STACKED_SUITE(kernels);

// A mask, an op in stages, a view, and custom ops whose names C cannot tell apart or spell.
static const char plan[] =
    "mesh: {tp: 2}\n"
    "modules:\n"
    "  a.b: {inputs: [x], outputs: [y], rule: 't d -> t d'}\n"
    "  a_b: {inputs: [x], outputs: [y], rule: 't d -> t d'}\n"
    "inputs: {ids: {shape: [3], dtype: i32}}\n"
    "params: {table: [10, 4], head: [6, 4]}\n"
    "ops:\n"
    "  - x = embedding(ids, table)\n"
    "  - u = a.b(x)\n"
    "  - v = a_b(u, SCALE=2)\n"
    "  - '`*/ y\\?\?/` = gelu(gelu(linear(v, head)), approximate=\"tanh\")'\n"
    "  - 'p = flatten(softmax(`*/ y\\?\?/`, -1))'\n"
    "outputs: [p]\nstrict: true\n"
    "layouts: {table: [S(0)], x: R, head: [R]}\n";

Test(kernels, are_listed_with_their_adjustments) {
    scratch_write(&folder, "net.yaml", plan);
    const json_t *root =
        parse_json(scratch_succeed(&folder, "shardgen kernels net.yaml --format json"));
    cr_assert_str_eq(json_text(root, "kernels/2"), "{\"op\":\"embedding\",\"steps\":1,\"dtypes\":["
                                                   "\"f32\",\"i32\"],\"adjustments\":[\"MASK\"]}");
    cr_assert_str_eq(json_text(root, "kernels/3/steps"), "2");
    const char *text = scratch_succeed(&folder, "shardgen kernels net.yaml -D tp=1");
    assert_contains(text, "net needs 6 kernels");
    assert_lacks(text, "MASK");
}

#define FLAGS "-Wall -Wextra -pedantic -Werror -I'" SOURCE_DIR "/runtime/include'"

static int rank_main(const sg_transport *transport, void *library) {
    sg_options options = {transport, dlsym(library, "net_kernels"),
                          .kernel_count = *(const size_t *)dlsym(library, "net_kernel_count")};
    sg_context *context = sg_create(dlsym(library, "net_plan"), &options, NULL);
    int status = !context || sg_allocate(context) ? -1 : (int)sg_run(context);
    sg_destroy(context);
    return status;
}

static int run_with(const char *kernels) {
    scratch_succeed(&folder, "cc %s -shared -fPIC %s.c net.c -o %s.so", FLAGS, kernels, kernels);
    void *library =
        dlopen(scratch_path(&folder, arena_format(folder.arena, "%s.so", kernels)), RTLD_NOW);
    cr_assert_not_null(library);
    int status = sg_threads_run(2, rank_main, library);
    dlclose(library);
    return status;
}

// Once its functions succeed, the skeleton is all that the runtime asks for.
Test(kernels, the_skeleton_compiles_and_serves_the_plan) {
    scratch_write(&folder, "net.yaml", plan);
    const char *code =
        scratch_succeed(&folder, "shardgen kernels net.yaml --format c >k.c && cat k.c");
    assert_contains(code, "approximate=none");
    assert_contains(code, "approximate=tanh");
    scratch_succeed(&folder, "c++ %s -fsyntax-only -x c++ k.c", FLAGS);
    scratch_succeed(&folder, "shardgen generate net.yaml -o .");
    cr_assert_eq(run_with("k"), SG_ERROR_KERNEL);
    scratch_succeed(&folder, "sed 's/return 1;/return 0;/' k.c >written.c");
    cr_assert_eq(run_with("written"), SG_OK);
}
