/* A strict C11 program that does what its argument names. It uses the generic forms and the deprecated header. */
#include <mpp/shmem.h>

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long word;
static long dirty[SHMEM_SYNC_SIZE] = {-1};
static const char* act;

static int is(const char* name) { return strcmp(act, name) == 0; }

static void say_farewell(void) {
    shmem_free(&word);
    puts("farewell");
    shmem_barrier_all();
}

static void use_generic_forms(void) {
    static double real[2];
    static unsigned bits;
    static volatile long sync[SHMEM_SYNC_SIZE] = {_SHMEM_SYNC_VALUE};
    const int right = (shmem_my_pe() + 1) % shmem_n_pes();
    shmem_put(SHMEM_CTX_DEFAULT, real, ((const double[]){0.5, 2}), 2, right);
    shmem_atomic_or(&bits, 4U, right);
    shmem_p(&word, shmem_g((const long*)&word, right) + 7, right);
    shmem_wait_until(&word, SHMEM_CMP_EQ, 7);
    shmem_barrier_all();
    shmem_sync(SHMEM_TEAM_WORLD);
    shmem_sync(0, 0, shmem_n_pes(), (long*)sync);
    shmem_sum_reduce(SHMEM_TEAM_WORLD, real, real, 2);
    if (shmem_my_pe() == 0) printf("%g %g %u\n", real[0], real[1], shmem_atomic_fetch(SHMEM_CTX_DEFAULT, &bits, right));
}

static void* get_for_ever(void* unused) {
    for (;;) (void)shmem_long_g(&word, 1);
    return unused;
}

/* Sleeps long enough for the other thread's OpenSHMEM call to return. */
static void linger(void) { poll(NULL, 0, 100); }

static void exit_while_a_thread_gets(void) {
    pthread_t thread;
    if (shmem_my_pe() != 0 || atexit(linger) != 0 || pthread_create(&thread, NULL, get_for_ever, NULL) != 0) return;
    linger();
    shmem_global_exit(7);
}

static void misbehave(void) {
    long* const block = shmem_malloc(sizeof word);
    long own[2] = {0};
    shmem_long_p(&word, 0, 0); /* makes the next calls take the inline fast path */
    if (shmem_my_pe() != 1) return;
    if (is("stack")) shmem_long_p(own, 1, 0);
    if (is("pe")) shmem_long_atomic_add(&word, 1, 2);
    if (is("negative")) shmem_getmem(own, &word, 8, -1);
    if (is("long")) shmem_long_get(block, block, 1 << 24, 0);
    if (is("null")) shmem_long_put(block, NULL, 1, 0);
    if (is("cmp")) shmem_long_wait_until(&word, 77, 0);
    if (is("stride")) shmem_long_iput(block, own, 0, 1, 2, 0);
    if (is("set")) shmem_barrier(0, 0, 1, block);
    if (is("root")) shmem_broadcastmem(SHMEM_TEAM_WORLD, block, block, 1, 5);
    if (is("lock")) shmem_clear_lock(block);
    if (is("sync")) shmem_barrier(1, 0, 1, dirty);
    if (is("killed")) _Exit(9);
}

/* Passes a misaligned address to the routine whose name ends in the program's argument. */
static void use_misaligned_word(void) {
    static long words[4];
    void* const odd = (char*)words + 4;
    shmem_long_atomic_add(words, 0, 0); /* makes the next calls take the inline fast path */
    if (is("add")) shmem_long_atomic_add(odd, 1, 0);
    if (is("fetch_add")) shmem_long_atomic_fetch_add(odd, 1, 0);
    if (is("inc")) shmem_int_atomic_inc((void*)((char*)words + 2), 0);
    if (is("fetch_inc")) shmem_long_atomic_fetch_inc(odd, 0);
    if (is("swap")) shmem_long_atomic_swap(odd, 1, 0);
    if (is("fetch")) shmem_long_atomic_fetch(odd, 0);
    if (is("wait_until")) shmem_long_wait_until(odd, SHMEM_CMP_EQ, 0);
    if (is("test_any")) shmem_long_test_any(odd, 2, NULL, SHMEM_CMP_EQ, 0);
    if (is("put_signal")) shmem_long_put_signal(&word, &word, 1, odd, 1, SHMEM_SIGNAL_SET, 0);
    if (is("signal_fetch")) shmem_signal_fetch(odd);
    if (is("signal_wait_until")) shmem_signal_wait_until(odd, SHMEM_CMP_EQ, 0);
    if (is("set_lock")) shmem_set_lock(odd);
    if (is("test_lock")) shmem_test_lock(odd);
}

/* Passes a destroyed team or context to the routine whose name ends in the program's argument. `end` says how the
 * handle is destroyed. A new team and context are made first, which may reuse its storage. */
static void use_destroyed_handles(const char* end) {
    shmem_team_t team = SHMEM_TEAM_INVALID;
    shmem_team_t other = SHMEM_TEAM_INVALID;
    shmem_ctx_t ctx = SHMEM_CTX_INVALID;
    shmem_ctx_t newer = SHMEM_CTX_INVALID;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team);
    shmem_team_create_ctx(team, 0, &ctx);
    if (strcmp(end, "ctx") == 0) shmem_ctx_destroy(ctx);
    if (strcmp(end, "team") == 0) shmem_team_destroy(team);
    if (strcmp(end, "finalize") == 0) {
        shmem_finalize();
        shmem_init();
    }
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &other);
    shmem_team_create_ctx(other, 0, &newer);
    if (is("sum_reduce")) shmem_long_sum_reduce(team, &word, &word, 1);
    if (is("team_sync")) shmem_team_sync(team);
    if (is("team_my_pe")) shmem_team_my_pe(team);
    if (is("team_ptr")) shmem_team_ptr(team, &word, -1);
    if (is("get_config")) shmem_team_get_config(team, 0, NULL);
    if (is("translate_pe")) shmem_team_translate_pe(SHMEM_TEAM_INVALID, 0, team);
    if (is("split_2d")) shmem_team_split_2d(team, 0, NULL, 0, &other, NULL, 0, &other);
    if (is("create_ctx")) shmem_team_create_ctx(team, 0, &newer);
    if (is("team_destroy")) shmem_team_destroy(team);
    if (is("long_p")) shmem_ctx_long_p(ctx, &word, 1, 0);
    if (is("atomic_inc")) shmem_ctx_long_atomic_inc(ctx, &word, 0);
    if (is("ctx_fence")) shmem_ctx_fence(ctx);
    if (is("ctx_quiet")) shmem_ctx_quiet(ctx);
    if (is("pe_quiet")) shmem_ctx_pe_quiet(ctx, NULL, 0);
    if (is("get_team")) shmem_ctx_get_team(ctx, &other);
    if (is("ctx_destroy")) shmem_ctx_destroy(ctx);
}

int main(int argc, char** argv) {
    act = argv[argc - 1];
    if (is("early")) shmem_long_p(&word, 1, 0);
    for (int descriptor = 3; is("closed") && descriptor < 1024; ++descriptor) close(descriptor);
    start_pes(0);
    if (is("generic") || is("closed")) {
        use_generic_forms();
        return 0; /* with no shmem_finalize */
    }
    if (is("limit")) {
        void* const first = shmem_malloc(1000);
        const void* const second = shmem_malloc(1000);
        shmem_free(first);
        printf("%d %d %d\n", first != NULL, second != NULL, shmem_malloc(1536) != NULL);
    } else if (is("unchecked")) {
        *(volatile char*)shmem_malloc(1000) = 1;
    } else if (is("unchecked-put")) {
        shmem_char_p(shmem_malloc(1000), 1, 0);
    } else if (is("exit")) {
        printf("PE %d was here\n", shmem_my_pe());
        shmem_barrier_all();
        if (shmem_my_pe() == 1 && atexit(say_farewell) == 0) shmem_global_exit((int)strtol(argv[1], NULL, 10));
        shmem_barrier_all();
        puts("passed the barrier");
    } else if (argc == 3 && strcmp(argv[1], "misaligned") == 0) {
        use_misaligned_word();
    } else if (argc == 3) {
        use_destroyed_handles(argv[1]);
    } else if (is("busy")) {
        exit_while_a_thread_gets();
    } else {
        misbehave();
    }
    shmem_finalize();
    if (is("again")) {
        word = 0;
        shmem_init();
        use_generic_forms();
        shmem_finalize();
    }
    if (is("late")) shmem_barrier_all();
    return 0;
}
