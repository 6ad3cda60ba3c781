/* One queue under one lock, oldest task first. <tenon/mca/scheduler.h> has the contract of each entry. */
#include <tenon/mca/scheduler.h>

#include <pthread.h>
#include <stdlib.h>

struct state {
    const tenon_host* host;
    int32_t workers;

    pthread_mutex_t mutex; /* guards the members below */
    pthread_cond_t news;
    tenon_task* first; /* the queue's head; each task's links[0] is the next task */
    tenon_task** end;
    size_t unfinished;
    int is_ending;
    int32_t started;
    int32_t bound;
    pthread_t threads[];
};

static const tenon_parameter parameters[] = {
    {.name = "priority",
     .type = TENON_PARAMETER_INTEGER,
     .default_value = "0",
     .minimum = "0",
     .maximum = "1000",
     .help = "The highest is chosen, unless a list names one."},
};

static tenon_status query(const tenon_host* host, int32_t* priority) {
    tenon_value value;
    const tenon_status status = host->parameter(host, "priority", &value);
    if (status == TENON_OK) *priority = (int32_t)value.integer;
    return status;
}

static tenon_status create(const tenon_host* host, int32_t* workers, void** pool) { /* NOLINT(*-non-const-parameter) */
    struct state* self = calloc(1, sizeof *self + (size_t)*workers * sizeof(pthread_t));
    if (self == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    self->host = host;
    self->workers = *workers;
    self->end = &self->first;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->news, NULL);
    *pool = self;
    return TENON_OK;
}

static void destroy(void* pool) {
    struct state* self = pool;
    pthread_mutex_lock(&self->mutex);
    self->is_ending = 1;
    pthread_cond_broadcast(&self->news);
    pthread_mutex_unlock(&self->mutex);
    for (int32_t thread = 0; thread < self->started; ++thread) pthread_join(self->threads[thread], NULL);
    pthread_cond_destroy(&self->news);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

static tenon_status run_one(void* pool, const tenon_task_filter* filter) {
    (void)filter; /* it lets every task pass */
    struct state* self = pool;
    pthread_mutex_lock(&self->mutex);
    tenon_task* task = self->first;
    const int is_found = task != NULL;
    if (is_found) {
        self->first = task->links[0];
        if (self->first == NULL) self->end = &self->first;
        pthread_mutex_unlock(&self->mutex);
        task->run(task);
        pthread_mutex_lock(&self->mutex);
        --self->unfinished;
    }
    pthread_mutex_unlock(&self->mutex);
    return is_found ? TENON_OK : TENON_RETRY;
}

static void* work(void* pool) {
    struct state* self = pool;
    pthread_mutex_lock(&self->mutex);
    const int32_t index = ++self->bound;
    pthread_mutex_unlock(&self->mutex);
    self->host->bind_worker(self->host, index); /* if this fails, the worker runs unpinned */

    const tenon_task_filter any = {0};
    for (int is_ending = 0; !is_ending;) {
        while (run_one(self, &any) == TENON_OK) continue;
        self->host->worker_idle(self->host);
        pthread_mutex_lock(&self->mutex);
        while (self->first == NULL && !self->is_ending) pthread_cond_wait(&self->news, &self->mutex);
        is_ending = self->is_ending;
        pthread_mutex_unlock(&self->mutex);
    }
    return NULL;
}

static tenon_status submit(void* pool, tenon_task* task) {
    struct state* self = pool;
    pthread_mutex_lock(&self->mutex);
    while (self->started < self->workers - 1 && pthread_create(&self->threads[self->started], NULL, work, self) == 0)
        ++self->started;
    const int has_threads = self->started == self->workers - 1;
    if (has_threads) {
        task->links[0] = NULL;
        *self->end = task;
        self->end = &task->links[0];
        ++self->unfinished;
        pthread_cond_signal(&self->news);
    }
    pthread_mutex_unlock(&self->mutex);
    return has_threads ? TENON_OK : self->host->fail(self->host, TENON_ERROR, "cannot start a thread");
}

static tenon_status test_idle(void* pool) {
    struct state* self = pool;
    pthread_mutex_lock(&self->mutex);
    const int is_idle = self->unfinished == 0;
    pthread_mutex_unlock(&self->mutex);
    return is_idle ? TENON_OK : TENON_PENDING;
}

const tenon_component* tenon_component_entry(const tenon_host* host) {
    static const tenon_scheduler_table table = {.header = TENON_SCHEDULER_HEADER,
                                                .query = query,
                                                .create = create,
                                                .destroy = destroy,
                                                .submit = submit,
                                                .run_one = run_one,
                                                .test_idle = test_idle};
    static const tenon_component component = {.header = TENON_COMPONENT_HEADER,
                                              .framework = "scheduler",
                                              .name = "@NAME@",
                                              .version = "0.1",
                                              .description = "One queue under one lock",
                                              .table = &table.header,
                                              .parameters = parameters,
                                              .parameter_count = sizeof parameters / sizeof *parameters,
                                              .parameter_size = sizeof *parameters};
    (void)host;
    return &component;
}
