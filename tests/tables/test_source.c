#include "emit/c/lower.h"
#include "support/load.h"
#include "tables/fixture.h"

#include <dlfcn.h>
#include <string.h>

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

static void dump_layout(Text *out, const sg_plan *plan, const sg_placement *layout) {
    for (const sg_placement *at = layout; at < layout + plan->mesh.axis_count; at++) {
        text_int_list(out, (int64_t[]){at->pieces, at->block, at->copies, at->dim, at->reduction},
                      5);
        for (int64_t i = 0; at->parts && i < at->pieces; i++)
            text_int_list(out, (int64_t[]){at->parts[i].size, at->parts[i].copies}, 2);
    }
}

static void dump_tensor(Text *out, const sg_plan *plan, const sg_tensor *tensor) {
    text_format(out, "\n%s %d %d ", tensor->name, tensor->role, tensor->dtype);
    text_int_list(out, tensor->shape->dims, (size_t)tensor->shape->dim_count);
    for (int dim = 0; dim < SG_MAX_DIMS; dim++)
        text_int(out, tensor->shape->varies[dim] ? tensor->shape->varies[dim] - plan->sizes : -1);
    for (int i = 0; tensor->checkpoint && i < tensor->checkpoint->count; i++)
        text_format(out, " %s", tensor->checkpoint->names[i]);
}

static void dump_step(Text *out, const sg_step *step) {
    text_format(out, "\n%s %s ", step->name, step->seed_name ? step->seed_name : "-");
    const sg_op *op = step->op;
    for (int axis = 0; !op && axis < SG_MAX_AXES; axis++)
        if (step->move->group.ways[axis] > 1)
            text_format(out, "%d %d %d %d", step->move->kind, axis, step->move->group.ways[axis],
                        step->move->group.stride[axis]);
    if (op)
        text_format(out, "%s %d %d %d %d %u", op->name, op->input_count, op->output_count,
                    op->stage, op->stage_count, op->adjustments);
    for (int i = 0; op && i < op->arg_count; i++) {
        const sg_arg *arg = &op->args[i];
        text_format(out, " %s %d %d %lld %a %s", arg->name, arg->kind, arg->count,
                    (long long)arg->integer, arg->real, arg->string ? arg->string : "-");
        text_int_list(out, arg->integers, arg->kind == SG_ARG_INTS ? (size_t)arg->count : 0);
    }
}

static const char *dump(Arena *arena, const sg_plan *plan) {
    Text out = {.arena = arena};
    for (int position = 0; position < sg_mesh_size(&plan->mesh); position++)
        text_int(&out, plan->mesh.ranks[position]);
    for (int axis = 0; axis < plan->mesh.axis_count; axis++)
        text_format(&out, " %s=%d", plan->mesh.names[axis], plan->mesh.sizes[axis]);
    for (int buffer = 0; buffer < plan->tensor_count + plan->copy_count; buffer++) {
        dump_tensor(&out, plan, &plan->tensors[sg_buffer_tensor(plan, buffer)]);
        dump_layout(&out, plan, sg_buffer_layout(plan, buffer));
    }
    const int *operand = plan->operands;
    for (const sg_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        dump_step(&out, step);
        for (int i = 0; i < sg_step_operand_count(step); i++)
            text_format(&out, " %d", *operand++);
    }
    for (int i = 0; i < plan->output_count; i++)
        text_format(&out, "\noutput %d", plan->outputs[i]);
    for (int i = 0; i < plan->update_count; i++)
        text_format(&out, "\nupdate %d %d", plan->updates[i].state, plan->updates[i].buffer);
    for (int i = 0; i < plan->alias_count; i++)
        text_format(&out, "\nalias %s %d", plan->aliases[i].name, plan->aliases[i].tensor);
    for (int i = 0; i < plan->size_count; i++)
        text_int_list(&out, (int64_t[]){plan->sizes[i].max, plan->sizes[i].multiple_of}, 2);
    return out.at;
}

Test(source, compiles_to_the_tables_that_verify_runs) {
    Scratch scratch = scratch_new();
    generate(&scratch, "plan", varied_plan);
    scratch_succeed(&scratch, "cc -std=c11 %s -shared -fPIC out/plan.c -o plan.so", STRICT_FLAGS);
    void *library = dlopen(scratch_path(&scratch, "plan.so"), RTLD_NOW);
    cr_assert_not_null(library);
    const char *compiled = dump(scratch.arena, dlsym(library, "plan_plan"));

    Diag diag = {.arena = scratch.arena};
    const Plan *plan = plan_graph(load_plan(scratch.arena, varied_plan), &diag);
    cr_assert_str_eq(compiled, dump(scratch.arena, &lower_plan(scratch.arena, plan)->plan));
    assert_contains(compiled, "left \"half\"\?\?/ r\xc3\xafght\\ /@it@ %s");
    assert_contains(compiled, "\nupdate ");
    assert_contains(compiled, " kept "); // the gradient of dropout redraws its mask
    dlclose(library);
    scratch_free(&scratch);
}
