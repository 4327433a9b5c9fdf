#include "cache/ipc/agent_variables.h"

#include "cache/config/address.h"
#include "cache/util/paths.h"

#include <limits.h>
#include <unistd.h>

extern char **environ;

static const char of_http[] = "http_proxy=* https_proxy=* HTTPS_PROXY=* all_proxy=* ALL_PROXY=* "
                              "no_proxy=* NO_PROXY=* SSL_CERT_FILE=*";
/* All of AWS's, since a credential_process may read any. Its files are under HOME. */
static const char of_s3[] = "AWS_* HOME=*";
static const char paths[] =
    "SSL_CERT_FILE=* AWS_CA_BUNDLE=* AWS_CONFIG_FILE=* AWS_SHARED_CREDENTIALS_FILE=*";

bool agent_has_variables(const struct settings *settings) {
    enum store_kind kind = address_kind(settings->of[SETTING_REMOTE].text);
    return kind == STORE_HTTP || kind == STORE_S3;
}

static const char *anchored(struct arena *arena, const char *variable) {
    const char *path = variable + strcspn(variable, "=") + 1;
    char cwd[PATH_MAX];
    return !matches_any(variable, paths) || strchr("/~", *path) || !getcwd(cwd, sizeof cwd)
               ? variable
               : arena_format(arena, "%.*s%s", (int)(path - variable), variable,
                              path_join(arena, cwd, path));
}

struct strvec agent_variables(struct arena *arena, const struct settings *settings) {
    struct strvec variables = {0};
    bool is_s3 = address_kind(settings->of[SETTING_REMOTE].text) == STORE_S3;
    if (!agent_has_variables(settings))
        return variables;
    for (char **variable = environ; *variable; variable++)
        if (matches_any(*variable, of_http) || (is_s3 && matches_any(*variable, of_s3)))
            strvec_push(arena, &variables, anchored(arena, *variable));
    strvec_sort(&variables);
    return variables;
}
