/* Watches MPICH's use of UCX. When it closes its first connection, this appends a line to the file `quiet`, with the
 * milliseconds since it last polled. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

static long long last_poll;

static long long now_in_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

unsigned ucp_worker_progress(void* worker) {
    static unsigned (*next)(void*);
    if (!next) *(void**)&next = dlsym(RTLD_NEXT, "ucp_worker_progress");
    last_poll = now_in_ms();
    return next(worker);
}

void* ucp_disconnect_nb(void* endpoint) {
    static bool has_written;
    FILE* file = has_written || last_poll == 0 ? NULL : fopen("quiet", "a");
    has_written = true;
    if (file != NULL) {
        fprintf(file, "%lld\n", now_in_ms() - last_poll);
        fclose(file);
    }
    void* (*next)(void*) = NULL;
    *(void**)&next = dlsym(RTLD_NEXT, "ucp_disconnect_nb");
    return next(endpoint);
}
