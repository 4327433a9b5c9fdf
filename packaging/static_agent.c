/* Linked only into the static agent of the tarball and the wheel. Its libraries were built for one
 * release of Debian, and this keeps them from assuming that they run there. */
#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <grpc/grpc_security.h>
#include <grpc/support/string_util.h>
#include <nss.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

enum { BUNDLE_LIMIT = 16 << 20 };

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine, Arch */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora, RHEL */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",
};

static struct arena arena;
static const char *bundle;

static const char *find_bundle(void) {
    const char *named = getenv("SSL_CERT_FILE");
    if (named && *named)
        return named;
    /* OpenSSL would take an empty one for a file's name, and trust nothing. */
    unsetenv("SSL_CERT_FILE");
    for (size_t i = 0; i < COUNT(system_bundles); i++)
        if (access(system_bundles[i], R_OK) == 0)
            return system_bundles[i];
    /* That of the conda environment which the agent is in, if it is in one. */
    return path_tidy(&arena, file_real_path(&arena, "/proc/self/exe"), "../../ssl/cacert.pem");
}

/* The linker puts this in place of OpenSSL's function, which libcurl gets its roots from. */
const char *default_bundle(void) __asm__("__wrap_X509_get_default_cert_file");
const char *default_bundle(void) {
    return bundle;
}

static grpc_ssl_roots_override_result roots_for_grpc(char **roots) {
    struct bytes content;
    if (!read_file(&arena, bundle, BUNDLE_LIMIT, &content))
        return GRPC_SSL_ROOTS_OVERRIDE_FAIL;
    *roots = gpr_strdup(content.data);
    return GRPC_SSL_ROOTS_OVERRIDE_OK;
}

/* nsswitch.conf and openssl.cnf may name plug-ins that were built for another C library, and
 * loading one would crash. These sources of names are built into glibc. */
__attribute__((constructor)) static void prepare_libraries(void) {
    static const char *const databases[] = {"passwd", "group", "services", "protocols", "networks"};
    __nss_configure_lookup("hosts", "files dns");
    for (size_t i = 0; i < COUNT(databases); i++)
        __nss_configure_lookup(databases[i], "files");
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    bundle = find_bundle();
    grpc_set_ssl_roots_override_callback(roots_for_grpc);
}
