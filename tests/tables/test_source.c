#include "emit/shared.h"
#include "tables/fixture.h"

Test(source, compiles_without_warnings_in_every_language) {
    static const char *const compilers[] = {"gcc -std=c11", "clang -std=c11",
                                            "g++ -std=c++17 -x c++", "clang++ -std=c++17 -x c++"};
    Scratch scratch = scratch_new();
    generate(&scratch, "varied", varied_plan);
    generate(&scratch, "least", "inputs: {x: []}\noutputs: [x]\n");
    for (size_t i = 0; i < COUNT_OF(compilers); i++)
        if (!scratch_run(&scratch, "%s --version", compilers[i]).status)
            scratch_succeed(&scratch, "%s %s -c out/varied.c out/least.c", compilers[i],
                            STRICT_FLAGS);
    cr_assert_not_null(scratch_read(&scratch, "varied.o"));
    scratch_free(&scratch);
}

Test(source, a_layout_lists_the_holders_of_an_on) {
    const sg_placement layouts[2][2] = {{{0}, {.holders = (const int[]){0, 99, -1}}},
                                        {{0}, {.holders = (const int[]){1, -1}}}};
    Scratch scratch = scratch_new();
    sg_plan plan = {.mesh = {2, {2, 100}, {"dp", "pp"}, NULL}};
    CObjects objects = {.arena = scratch.arena, .plan = &plan};
    const char *ends = shared_layout(&objects, layouts[0]),
               *one = shared_layout(&objects, layouts[1]);
    Text text = {.arena = scratch.arena};
    text_add(&text, "#include <shardgen/plan.h>\n#include <stdio.h>\n");
    shared_write(&text, &objects);
    text_format(
        &text,
        "int main(void) { const int *a = %s[1].holders, *b = %s[1].holders;"
        "printf(\"%%d %%d %%d %%d %%d %%d\", !%s[0].holders, a[0], a[1], a[2], b[0], b[1]); }\n",
        ends, one, ends);
    scratch_write(&scratch, "main.c", text.at);
    cr_assert_str_eq(scratch_succeed(&scratch, "cc %s main.c && ./a.out", STRICT_FLAGS),
                     "1 0 99 -1 1 -1");
    scratch_free(&scratch);
}

Test(source, compiles_as_cuda) {
    Scratch scratch = scratch_new();
    if (scratch_run(&scratch, "nvcc --version").status) {
        scratch_free(&scratch);
        cr_skip_test("no nvcc");
    }
    generate(&scratch, "net", layered_plan);
    scratch_write(&scratch, "user.cu",
                  "#include \"out/net.c\"\n"
                  "__global__ void ids(int *out) { *out = NET_LAYERS_UP(threadIdx.x) + NET_X; }\n");
    scratch_succeed(&scratch, "nvcc -Werror all-warnings -I'%s/runtime/include' -c user.cu",
                    SOURCE_DIR);
    scratch_free(&scratch);
}

Test(source, two_plans_share_a_program_across_languages) {
    Scratch scratch = scratch_new();
    generate(&scratch, "one", layered_plan);
    generate(&scratch, "two", varied_plan);
    scratch_write(&scratch, "main.c",
                  "#include \"one.h\"\n#include \"two.h\"\n#include <stdio.h>\n"
                  "int main(void) { printf(\"%s %s\", one_plan.tensors[ONE_LAYERS_UP(10)].name,"
                  "two_plan.tensors[TWO_QKV_GRAD].name); }\n");
    const char *out = scratch_succeed(
        &scratch, "c++ %s -c -x c++ out/two.c && cc %s main.c out/one.c two.o && ./a.out",
        STRICT_FLAGS, STRICT_FLAGS);
    cr_assert_str_eq(out, "layers.10.up qkv.grad");
    scratch_free(&scratch);
}
