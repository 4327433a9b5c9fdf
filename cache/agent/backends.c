#include "cache/agent/backends.h"

#include "cache/agent/folder/folder.h"
#include "cache/config/address.h"
#ifndef CCSHIM_WITHOUT_CURL
#include "cache/agent/http/http.h"
#endif
#ifndef CCSHIM_WITHOUT_GRPC
#include "cache/agent/reapi/reapi.h"
#endif

/* Every request begins by connecting, so none goes further. */
static bool refuse(struct task *task, bool afresh, struct server_status *server) {
    (void)afresh, (void)server;
    return task_fail(task, FAULT_UNSUPPORTED,
                     address_kind(task->settings->of[SETTING_REMOTE].text) == STORE_GRPC
                         ? "this ccshim-agent was built without gRPC"
                         : "this ccshim-agent was built without libcurl");
}

const struct backend *backend_for(const char *address) {
    static const struct backend left_out = {.connect = refuse, .entry_key = action_key};
    switch (address_kind(address)) {
#ifndef CCSHIM_WITHOUT_GRPC
    case STORE_GRPC:
        return &reapi_backend;
#endif
#ifndef CCSHIM_WITHOUT_CURL
    case STORE_HTTP:
        return &http_backend.backend;
    case STORE_S3:
        return &s3_backend.backend;
#endif
    case STORE_FOLDER:
        return &folder_backend.backend;
    default:
        return &left_out;
    }
}
