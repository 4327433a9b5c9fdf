#include "cache/agent/http/tls.h"

#include "cache/agent/backend/credentials.h"
#include "cache/util/paths.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_readable(struct task *task, const char *name, const char *path) {
    return !path || !*path || access(path, R_OK) == 0 ||
           task_fail(task, FAULT_CREDENTIALS,
                     arena_format(&task->arena, "%s: %s: %s", name, path, strerror(errno)));
}

bool tls_check(struct task *task, const char *authorities) {
    static const enum setting_id files[] = {SETTING_TLS_CERTIFICATE, SETTING_TLS_CLIENT_CERTIFICATE,
                                            SETTING_TLS_CLIENT_KEY};
    const struct setting *of = task->settings->of;
    for (size_t i = 0; i < COUNT(files); i++)
        if (!is_readable(task, setting_name(files[i]), of[files[i]].text))
            return false;
    if (!credentials_check_pair(task))
        return false;
    return *of[SETTING_TLS_CERTIFICATE].text ||
           (authorities ? is_readable(task, "AWS_CA_BUNDLE", authorities)
                        : is_readable(task, "SSL_CERT_FILE", getenv("SSL_CERT_FILE")));
}

/* NULL leaves the choice to the TLS library. */
static const char *system_authorities(void) {
    const char *named = getenv("SSL_CERT_FILE");
    return named && *named ? named : curl_version_info(CURLVERSION_NOW)->cainfo;
}

void tls_apply(const struct task *task, const char *authorities, CURL *handle) {
    const struct setting *of = task->settings->of;
    authorities = *of[SETTING_TLS_CERTIFICATE].text ? of[SETTING_TLS_CERTIFICATE].text
                  : authorities                     ? authorities
                                                    : system_authorities();
    if (authorities) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, authorities);
        /* Then no others are trusted, and libcurl parses the file once for many connections. */
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    if (*of[SETTING_TLS_CLIENT_CERTIFICATE].text) {
        curl_easy_setopt(handle, CURLOPT_SSLCERT, of[SETTING_TLS_CLIENT_CERTIFICATE].text);
        curl_easy_setopt(handle, CURLOPT_SSLKEY, of[SETTING_TLS_CLIENT_KEY].text);
        /* Without a password, OpenSSL would ask a terminal for that of an encrypted key. */
        curl_easy_setopt(handle, CURLOPT_KEYPASSWD, "");
    }
}

bool tls_is_cause(CURLcode code, const char *detail) {
    return *detail && (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CONNECT_ERROR ||
                       code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE ||
                       (code == CURLE_RECV_ERROR && after_prefix(detail, "OpenSSL")));
}
