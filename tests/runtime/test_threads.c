#include "shardgen/threads.h"
#include "suite/suite.h"

#include <criterion/criterion.h>

TestSuite(threads, .timeout = 300);

static int run_suite(const sg_transport *transport, void *sample_count) {
    return check_all(&(Harness){.transport = transport}, 1000 * (uint64_t)transport->size,
                     *(int *)sample_count);
}

Test(threads, pass_the_shared_suite) {
    static const int sizes[] = {2, 3, 4, 6, 8, 12, 16};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        cr_assert_eq(sg_threads_run(sizes[i], run_suite, &(int){2400 / sizes[i]}), 0);
}
