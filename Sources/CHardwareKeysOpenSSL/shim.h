#pragma once

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/param_build.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>
#include <openssl/x509v3.h>

#if OPENSSL_VERSION_MAJOR < 3
#error "swift-hardware-keys needs OpenSSL 3 or later"
#endif

// Swift cannot call function-like macros.
static inline void hwk_openssl_free(void *memory) { OPENSSL_free(memory); }
