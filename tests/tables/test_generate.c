#include "tables/fixture.h"

Test(generate, gives_the_same_bytes_from_anywhere) {
    Scratch scratch = scratch_new();
    generate(&scratch, "net", varied_plan);
    scratch_succeed(&scratch, "cd out && shardgen generate \"$PWD/../net.yaml\" -o ../a/b/ && "
                              "diff -r . ../a/b");
    cr_assert_str_eq(scratch_succeed(&scratch, "LC_ALL=C ls -A out"), "net.c\nnet.h\nnet.lock\n");
    scratch_free(&scratch);
}

Test(generate, replaces_only_what_changed) {
    Scratch scratch = scratch_new();
    generate(&scratch, "net", "inputs: {x: [4]}\nops: [y = exp(x)]\noutputs: [y]\n");
    scratch_succeed(&scratch, "touch -t 200101010000 out/* && touch -t 200201010000 then");
    generate(&scratch, "net", "inputs: {x: [4]}\nops: [y = sin(x)]\noutputs: [y]\n");
    cr_assert_str_eq(scratch_succeed(&scratch, "find out -name '*.[ch]' -newer then"),
                     "out/net.c\n");
    scratch_free(&scratch);
}

Test(generate, check_says_what_is_stale_and_writes_nothing) {
    Scratch scratch = scratch_new();
    generate(&scratch, "net", layered_plan);
    cr_assert_str_empty(scratch_succeed(&scratch, "shardgen generate net.yaml -o out --check"));
    scratch_succeed(&scratch, "rm out/net.c && cp -r out before");
    Outcome stale = scratch_run(&scratch, "shardgen generate net.yaml -o out --check -D tp=2 "
                                          "--depfile out/net.d");
    cr_assert_eq(stale.status, 1);
    assert_contains(stale.out, "out/net.h is stale");
    assert_contains(stale.out, "out/net.c is missing");
    assert_contains(stale.out, "reshard");
    cr_assert_eq(scratch_run(&scratch, "shardgen generate net.yaml -o absent --check").status, 1);
    scratch_succeed(&scratch, "diff -r before out && test ! -e absent");
    scratch_free(&scratch);
}

Test(generate, check_takes_a_damaged_lock_for_a_stale_one) {
    Scratch scratch = scratch_new();
    generate(&scratch, "net", layered_plan);
    scratch_write(&scratch, "out/net.lock", "<<<<<<< HEAD\n[");
    Outcome stale = scratch_run(&scratch, "shardgen generate net.yaml -o out --check");
    cr_assert_eq(stale.status, 1);
    assert_contains(stale.out, "out/net.lock is stale");
    scratch_free(&scratch);
}

Test(generate, a_failed_run_leaves_the_earlier_files) {
    Scratch scratch = scratch_new();
    generate(&scratch, "net", layered_plan);
    scratch_succeed(&scratch, "cp -r out before && touch file");
    const char *run = "shardgen generate net.yaml -D tp=2 -o";
    assert_refused(scratch_run(&scratch, "%s out -D L=-1", run), "error");
    assert_refused(scratch_run(&scratch, "%s out --depfile file/net.d", run), "[io]");
    assert_refused(scratch_run(&scratch, "%s out --depfile before", run), "not a regular file");
    assert_refused(scratch_run(&scratch, "%s out --depfile net.yaml", run), "[usage]");
    assert_refused(scratch_run(&scratch, "%s out --depfile ./out/net.h", run), "error");
    assert_refused(scratch_run(&scratch, "%s file", run), "cannot write file");
    assert_refused(scratch_run(&scratch, "%s ''", run), "[usage]");
    // As on a disk that fills up after the lock and the header, but before the tables.
    assert_refused(scratch_run(&scratch, "ulimit -f 12 && %s out", run), "cannot write out/net.c");
    scratch_succeed(&scratch, "diff -r before out");
    scratch_free(&scratch);
}

Test(generate, spares_model_code_of_the_same_name) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "net.yaml", layered_plan);
    scratch_write(&scratch, "net.c", "int main(void) { return 0; }\n");
    assert_refused(scratch_run(&scratch, "shardgen generate net.yaml -o ."), "did not write");
    assert_contains(scratch_read(&scratch, "net.c"), "int main");
    scratch_free(&scratch);
}

Test(generate, tables_refuse_the_header_of_another_plan) {
    Scratch scratch = scratch_new();
    generate(&scratch, "net", layered_plan);
    scratch_succeed(&scratch, "shardgen generate net.yaml -o other -D tp=2 && cp other/net.h out");
    assert_contains(scratch_run(&scratch, "cc %s -c out/net.c", STRICT_FLAGS).err,
                    "different plans");
    scratch_free(&scratch);
}

Test(generate, runs_into_one_folder_take_turns) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "net.yaml", layered_plan);
    const char *run = "shardgen generate net.yaml -o out";
    for (int round = 0; round < 4; round++) {
        Outcome race = scratch_run(&scratch, "for n in 1 2 4 8; do %s -D tp=$n & done; wait", run);
        assert_lacks(race.err, "error");
        const char *current = scratch_run(&scratch,
                                          "for n in 1 2 4 8; do %s -D tp=$n --check "
                                          ">/dev/null && echo current; done",
                                          run)
                                  .out;
        cr_assert_str_eq(current, "current\n");
    }
    scratch_free(&scratch);
}

Test(generate, takes_another_name_if_c_can) {
    Scratch scratch = scratch_new();
    scratch_write(&scratch, "sg.yaml", layered_plan);
    assert_refused(scratch_run(&scratch, "shardgen generate sg.yaml -o out"),
                   "the runtime's symbols");
    assert_refused(scratch_run(&scratch, "shardgen generate sg.yaml -o out --name ../x"),
                   "not a C identifier");
    assert_refused(scratch_run(&scratch, "shardgen generate sg.yaml -o out --name math"),
                   "<math.h>");
    scratch_succeed(&scratch, "shardgen generate sg.yaml -o out --name net");
    assert_contains(scratch_read(&scratch, "out/net.h"), "extern const sg_plan net_plan;");
    scratch_free(&scratch);
}

Test(generate, make_reads_odd_paths_from_the_depfile) {
    Scratch scratch = scratch_new();
    const char *include = "my models/#1 $x:50%[a]*.yaml";
    scratch_write(&scratch, include, layered_plan);
    scratch_write(&scratch, "net.yaml", arena_format(scratch.arena, "include: '%s'\n", include));
    scratch_write(
        &scratch, "Makefile",
        "out/net.c:\n\tshardgen generate net.yaml -o out --depfile net.d\n-include net.d\n");
    scratch_succeed(&scratch, "touch -t 200101010000 net.yaml my*/* && make");
    cr_assert_eq(scratch_run(&scratch, "make -q").status, 0);
    cr_assert_eq(scratch_run(&scratch, "touch -t 203701010000 my*/* && make -q").status, 1);
    cr_assert_eq(scratch_run(&scratch, "rm my*/* && make -q").status, 1);
    scratch_write(&scratch, "a;b.yaml", layered_plan);
    assert_refused(scratch_run(&scratch, "shardgen generate 'a;b.yaml' -o out --depfile net.d"),
                   "a depfile cannot name");
    scratch_free(&scratch);
}
