// The least that ESYS can do: bare loops of Sign, and of ECDH_ZGen in an encrypted session. Prints seconds per call.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <tss2/tss2_esys.h>
#include <tss2/tss2_tctildr.h>

#define CHECK(call) do { if ((call) != TSS2_RC_SUCCESS) { fputs(#call " failed\n", stderr); exit(1); } } while (0)
#define NONE ESYS_TR_NONE

static ESYS_CONTEXT *esys;
static ESYS_TR key, session;
static TPM2B_ECC_POINT peer;

static void sign(void) {
    TPM2B_DIGEST digest = {.size = 32, .buffer = {1}};
    TPMT_SIG_SCHEME scheme = {.scheme = TPM2_ALG_ECDSA, .details.ecdsa.hashAlg = TPM2_ALG_SHA256};
    TPMT_TK_HASHCHECK ticket = {.tag = TPM2_ST_HASHCHECK, .hierarchy = TPM2_RH_NULL};
    CHECK(Esys_Sign(esys, key, ESYS_TR_PASSWORD, NONE, NONE, &digest, &scheme, &ticket, NULL));
}

static void agree(void) { CHECK(Esys_ECDH_ZGen(esys, key, session, NONE, NONE, &peer, NULL)); }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int ascending(const void *a, const void *b) { return *(const double *)a < *(const double *)b ? -1 : 1; }

// The median over five batches, as for the library.
static double measure(int count, void (*call)(void)) {
    double batches[5];
    call();
    for (int batch = 0; batch < 5; batch++) {
        double start = now();
        for (int i = 0; i < count; i++) call();
        batches[batch] = (now() - start) / count;
    }
    qsort(batches, 5, sizeof *batches, ascending);
    return batches[2];
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    TSS2_TCTI_CONTEXT *tcti;
    CHECK(Tss2_TctiLdr_Initialize(arguments[1], &tcti));
    CHECK(Esys_Initialize(&esys, tcti, NULL));
    TPM2B_PUBLIC *made, template = {.publicArea = {
        .type = TPM2_ALG_ECC, .nameAlg = TPM2_ALG_SHA256, .objectAttributes = 0x60472,
        .parameters.eccDetail = {{.algorithm = TPM2_ALG_NULL}, {.scheme = TPM2_ALG_NULL}, TPM2_ECC_NIST_P256, {.scheme = TPM2_ALG_NULL}},
    }};
    CHECK(Esys_CreatePrimary(esys, ESYS_TR_RH_OWNER, ESYS_TR_PASSWORD, NONE, NONE, &(TPM2B_SENSITIVE_CREATE){0}, &template,
                             &(TPM2B_DATA){0}, &(TPML_PCR_SELECTION){0}, &key, &made, NULL, NULL, NULL));
    peer.point = made->publicArea.unique.ecc;
    TPMT_SYM_DEF cipher = {.algorithm = TPM2_ALG_AES, .keyBits.aes = 128, .mode.aes = TPM2_ALG_CFB};
    CHECK(Esys_StartAuthSession(esys, key, NONE, NONE, NONE, NONE, NULL, TPM2_SE_HMAC, &cipher, TPM2_ALG_SHA256, &session));
    CHECK(Esys_TRSess_SetAttributes(esys, session, TPMA_SESSION_CONTINUESESSION | TPMA_SESSION_ENCRYPT, 0xff));
    double signing = measure(100, sign), agreeing = measure(20, agree);
    printf("{\"sign\": %g, \"ecdh\": %g}\n", signing, agreeing);
    CHECK(Esys_FlushContext(esys, session));
    CHECK(Esys_FlushContext(esys, key));
}
