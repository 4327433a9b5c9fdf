/* Applies the tls_ settings to libcurl. `authorities` is a file to use if tls_certificate is not
 * set, or NULL. */
#pragma once

#include "cache/agent/backend/task.h"

#include <curl/curl.h>

/* Fails, naming the setting, if a file cannot be read. */
bool tls_check(struct task *task, const char *authorities);
void tls_apply(const struct task *task, const char *authorities, CURL *handle);
/* Whether a request failed in TLS, so that libcurl's `detail` is worth showing. */
bool tls_is_cause(CURLcode code, const char *detail);
