#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for the cores that the process may use
#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_THREADS = 256 };

typedef struct WorkQueue {
    size_t count;
    void (*work)(void *context, size_t index);
    void *context;
    const char *doing;
    atomic_size_t next;
} WorkQueue;

static void *drain(void *argument) {
    WorkQueue *queue = argument;
    for (size_t index; (index = atomic_fetch_add(&queue->next, 1)) < queue->count;) {
        if (queue->doing)
            dprintf(STDERR_FILENO, "\r%s %zu of %zu\033[K", queue->doing, index + 1, queue->count);
        queue->work(queue->context, index);
    }
    return NULL;
}

static size_t usable_cores(void) {
#ifdef CPU_COUNT
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return (size_t)CPU_COUNT(&cores);
#endif
    return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

// The caller's thread takes part, so all gets done even if no other can start.
void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context,
                  const char *doing) {
    WorkQueue queue = {count, work, context, .doing = isatty(STDERR_FILENO) ? doing : NULL};
    pthread_t threads[MOST_THREADS];
    size_t started = 0, cores = usable_cores();
    while (started + 1 < cores && started + 1 < count && started < MOST_THREADS &&
           pthread_create(&threads[started], NULL, drain, &queue) == 0)
        started++;
    drain(&queue);
    while (started)
        pthread_join(threads[--started], NULL);
    if (queue.doing)
        dprintf(STDERR_FILENO, "\r\033[K");
}
