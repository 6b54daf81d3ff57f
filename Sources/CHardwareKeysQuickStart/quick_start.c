#include "hwk_quick_start.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <pthread.h>

// ESYS builds and destroys an OpenSSL context for every hash, a millisecond each. This definition takes the place of
// libcrypto's, and hands it the default context, which OSSL_LIB_CTX_free is documented to leave alone.
OSSL_LIB_CTX *OSSL_LIB_CTX_new(void) { return OSSL_LIB_CTX_get0_global_default(); }

// OpenSSL builds its tables on first use, which can overlap with reading the arguments and waiting for the TPM.
static void *warm_up(void *unused) {
    EVP_MD_free(EVP_MD_fetch(NULL, "SHA256", NULL));
    EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(NULL, "EC", NULL));
    EVP_SIGNATURE_free(EVP_SIGNATURE_fetch(NULL, "ECDSA", NULL));
    return unused;
}

void hwk_quick_start(void) {
    // Each further arena would reserve 64 MiB of address space.
    mallopt(M_ARENA_MAX, 1);
    // Tidying the heap just before exit gains nothing. If this fails, so does the first use of OpenSSL, with a reason.
    (void)OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, warm_up, NULL) == 0) pthread_detach(thread);
}
