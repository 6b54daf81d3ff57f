#include "hwk_quick_start.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <pthread.h>

static char **program_arguments;
static void (*pending_warm_up)(void);

// glibc passes constructors what it passes to main.
__attribute__((constructor)) static void keep_arguments(int count, char **arguments) {
    if (count > 0) program_arguments = arguments;
}

const char *hwk_argument(int index) { return program_arguments ? program_arguments[index] : NULL; }

static void *run_warm_up(void *unused) {
    pending_warm_up();
    return unused;
}

void hwk_quick_start(void (*warm_up)(void)) {
    // Each further arena would reserve 64 MiB of address space.
    mallopt(M_ARENA_MAX, 1);
    // Tidying the heap just before exit gains nothing. If this fails, so does the first use of OpenSSL, with a reason.
    (void)OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    pending_warm_up = warm_up;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_warm_up, NULL) == 0) pthread_detach(thread);
}
