// For anonymous mappings.
#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier)

#include "planner/isolate.h"

#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 64 << 10 };

typedef struct Isolation {
    void (*work)(void *context);
    void *context;
    bool has_run;
} Isolation;

static void *enter(void *argument) {
    Isolation *isolation = argument;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    uselocale(plain);
    fesetenv(FE_DFL_ENV);
    isolation->work(isolation->context);
    isolation->has_run = true;
    uselocale(LC_GLOBAL_LOCALE);
    freelocale(plain);
    return NULL;
}

// The thread takes none of the host's signals, and its caller is not cancelled from under it.
static void run_thread(const pthread_attr_t *attributes, Isolation *isolation) {
    sigset_t all, blocked;
    int cancels;
    pthread_t thread;
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
    pthread_sigmask(SIG_SETMASK, &all, &blocked);
    bool started = pthread_create(&thread, attributes, enter, isolation) == 0;
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    if (started)
        pthread_join(thread, NULL);
    pthread_setcancelstate(cancels, &cancels);
}

// The stack is mapped here, since the C library would keep one of its own for later.
bool run_isolated(void (*work)(void *context), void *context) {
    Isolation isolation = {work, context, false};
    char *stack = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return false;
    pthread_attr_t attributes;
    if (mprotect(stack, GUARD_BYTES, PROT_NONE) == 0 && pthread_attr_init(&attributes) == 0) {
        if (pthread_attr_setstack(&attributes, stack + GUARD_BYTES, STACK_BYTES) == 0)
            run_thread(&attributes, &isolation);
        pthread_attr_destroy(&attributes);
    }
    munmap(stack, GUARD_BYTES + STACK_BYTES);
    return isolation.has_run;
}
