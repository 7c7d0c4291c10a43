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
