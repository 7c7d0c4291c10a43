#include "verify/progress.h"

#include <time.h>

void progress_show(Progress *progress, const char *stage, size_t done, size_t total) {
    if (!progress || !progress->out)
        return;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
    if (progress->due == 0)
        progress->due = now + 0.5;
    if (now < progress->due)
        return;
    fprintf(progress->out, "\r%s: step %zu of %zu\033[K", stage, done + 1, total);
    fflush(progress->out);
    progress->due = now + 0.1;
    progress->shown = true;
}

void progress_clear(Progress *progress) {
    if (!progress->shown)
        return;
    fputs("\r\033[K", progress->out);
    fflush(progress->out);
}
