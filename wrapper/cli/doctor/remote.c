#include "wrapper/cli/doctor/doctor.h"

#include "cache/config/address.h"
#include "cache/ipc/client.h"
#include "cache/util/clock.h"
#include "cache/util/paths.h"

#include <inttypes.h>

enum { RECENT_MS = 60 * 60 * 1000 };

static const char *fix_for_grpc(enum fault fault, const char *address) {
    switch (fault) {
    case FAULT_UNREACHABLE:
        return matches_any(address, "grpc://* unix:*")
                   ? "check the address in remote and that the server is up; use grpcs:// if it "
                     "needs TLS"
                   : "check the address in remote and that the server is up; for TLS check "
                     "tls_certificate, tls_client_certificate and tls_client_key, or use grpc:// "
                     "if "
                     "the server has none";
    case FAULT_CREDENTIALS:
        return "check remote_header, credential_helper and the tls_ settings, and renew what has "
               "expired";
    case FAULT_REQUEST:
        return "check remote_instance_name, and that the server is a Bazel remote cache over gRPC "
               "with SHA-256";
    case FAULT_UNSUPPORTED:
        return "use an http, https, s3 or file address, or install gRPC's development files and "
               "build ccshim again";
    default:
        return "see the server's log";
    }
}

static const char *fix_for_http(enum fault fault, bool is_s3) {
    switch (fault) {
    case FAULT_UNREACHABLE:
        return is_s3
                   ? "check AWS_ENDPOINT_URL, AWS_REGION and the proxy variables, and that the "
                     "server is up"
                   : "check the address in remote and the proxy variables, and that the server is "
                     "up; for https check the tls_ settings";
    case FAULT_CREDENTIALS:
        return is_s3 ? "check the AWS_ variables and the profile, and renew what has expired; "
                       "aws_credentials = off reads a public bucket without them"
                     : "check the user and password in remote, remote_header, credential_helper "
                       "and the tls_ settings, and renew what has expired";
    case FAULT_REQUEST:
        return is_s3 ? "check the bucket's name in remote, AWS_ENDPOINT_URL and AWS_REGION"
                     : "set remote to the cache's own address, with its scheme and path, and check "
                       "that it speaks Bazel's HTTP cache protocol";
    case FAULT_UNSUPPORTED:
        return "install a current libcurl with its development files, and build ccshim again";
    default:
        return "see the server's log";
    }
}

static const char *fix_for(const struct client *client) {
    const char *address = client->settings->of[SETTING_REMOTE].text;
    enum store_kind kind = address_kind(address);
    if (kind == STORE_FOLDER)
        return client->fault == FAULT_CREDENTIALS
                   ? "check the permissions of the folder and of all in it, and that you are in "
                     "its group"
                   : "check the path in remote, and that its file system is mounted and answers";
    if (client->fault == FAULT_SLOW)
        return "check the server and the network, or raise remote_timeout";
    return kind == STORE_GRPC ? fix_for_grpc(client->fault, address)
                              : fix_for_http(client->fault, kind == STORE_S3);
}

static enum store_kind kind_of_remote(const struct doctor *doctor) {
    return address_kind(doctor->cli->settings->of[SETTING_REMOTE].text);
}

static const char *fix_for_writing(const struct doctor *doctor,
                                   const struct server_status *server) {
    switch (kind_of_remote(doctor)) {
    case STORE_FOLDER:
        return "make the folder and all in it writable for you, or set remote_upload = off";
    case STORE_S3:
        return "use AWS credentials that allow s3:PutObject and s3:GetObject, or set "
               "remote_upload = off";
    case STORE_HTTP:
        return "use credentials that may write, and have the server allow PUT and make the folders "
               "ac and cas; or set remote_upload = off";
    default:
        return server->executes ? "use credentials that may write, or let them write the action "
                                  "cache if only workers may; or set remote_upload = off"
                                : "use credentials that may write, or set remote_upload = off";
    }
}

static void check_writing(struct doctor *doctor, const struct server_status *server) {
    if (server->accepts_results && !*server->write_failure) {
        doctor_ok(doctor, "remote", "a test entry was stored and read back");
        return;
    }
    doctor_problem(
        doctor, "remote",
        arena_format(
            doctor->cli->arena,
            "the server takes no results from this client, so nothing built here is shared%s%s%s",
            server->executes ? ", not even what its workers compile" : "",
            server->accepts_results ? ": " : "", server->write_failure),
        fix_for_writing(doctor, server));
}

static void check_execution(struct doctor *doctor, const struct server_status *server) {
    if (!server->executes) {
        doctor_problem(doctor, "remote",
                       kind_of_remote(doctor) == STORE_GRPC
                           ? "the server does not offer execution"
                           : "this remote is only a cache, and cannot execute compiles",
                       "name a gRPC server that offers execution, or set remote_exec = off");
        return;
    }
    doctor_ok(doctor, "remote", "the server offers execution");
    if (server->refuses_timeout)
        doctor_note(doctor, "remote",
                    "the server refuses remote_exec_timeout as too long, so its own default "
                    "applies to compiles",
                    "lower remote_exec_timeout to the server's maximum");
    if (server->cannot_cancel && doctor->cli->settings->of[SETTING_REMOTE_EXEC].number == EXEC_RACE)
        doctor_note(doctor, "remote",
                    "the server cannot cancel, so a worker may go on with a compile that a local "
                    "core has finished",
                    "set remote_exec = on if workers are scarce");
}

static void check_server(struct doctor *doctor, struct client *client) {
    struct arena *arena = doctor->cli->arena;
    const struct setting *of = doctor->cli->settings->of;
    const char *address = of[SETTING_REMOTE].text;
    struct message can, request = {MESSAGE_CHECK, .check = {of[SETTING_REMOTE_UPLOAD].number,
                                                            of[SETTING_REMOTE_EXEC].number}};
    if (!client_call(client, &request, &can)) {
        doctor_problem(doctor, "remote", arena_format(arena, "%s: %s", address, client->trouble),
                       fix_for(client));
        return;
    }
    doctor_ok(doctor, "remote",
              arena_format(arena, "%s answers in %" PRIu64 " ms%s", address,
                           can.server.round_trip_ms, can.server.zstd ? ", with zstd" : ""));
    if (of[SETTING_REMOTE_UPLOAD].number)
        check_writing(doctor, &can.server);
    if (can.server.hides_absence && (!request.check.tries_writing || *can.server.write_failure))
        doctor_note(doctor, "remote",
                    "the bucket denies access to a key that is unused, so there is no telling "
                    "whether you may read the others",
                    "if you get no hits, check that you have s3:GetObject; with s3:ListBucket too, "
                    "doctor can tell");
    if (of[SETTING_REMOTE_EXEC].number)
        check_execution(doctor, &can.server);
}

static const char *recent(struct arena *arena, struct trouble trouble) {
    uint64_t age_ms = (uint64_t)(clock_wall_ns() / NS_PER_MS) - trouble.time_ms;
    return trouble.text && age_ms < RECENT_MS
               ? arena_format(arena, "%" PRIu64 " min ago, %s", age_ms / 60000, trouble.text)
               : NULL;
}

static void check_history(struct doctor *doctor) {
    struct arena *arena = doctor->cli->arena;
    const struct setting *of = doctor->cli->settings->of;
    struct troubles troubles = journal_troubles(&doctor->cli->store->folder);
    const char *of_call = recent(arena, troubles.of[TROUBLE_OF_CALL]),
               *of_upload = recent(arena, troubles.of[TROUBLE_OF_UPLOAD]),
               *of_worker = recent(arena, troubles.of[TROUBLE_OF_WORKER]);
    if (of_call)
        doctor_note(doctor, "remote", of_call,
                    "the step was done locally; if it goes on, see the server's log");
    if (of_upload && of[SETTING_REMOTE_UPLOAD].number &&
        troubles.of[TROUBLE_OF_UPLOAD].time_ms > troubles.uploaded_ms)
        doctor_note(doctor, "remote", of_upload,
                    "check that the server is up and lets you write, or set remote_upload = off");
    if (of_worker && of[SETTING_REMOTE_EXEC].number)
        doctor_problem(doctor, "workers", of_worker,
                       "give the workers this machine's compiler and system headers, and let them "
                       "use seccomp, and user namespaces if they can; "
                       "remote_default_exec_properties can choose "
                       "an image or a pool. `ccshim stats --zero` forgets this");
}

void doctor_check_remote(struct doctor *doctor) {
    const struct cli *cli = doctor->cli;
    struct arena *arena = cli->arena;
    const struct settings *settings = cli->settings;
    const char *address = settings->of[SETTING_REMOTE].text;
    if (!*address) {
        if (settings->of[SETTING_REMOTE_EXEC].number)
            doctor_problem(doctor, "remote", "remote_exec is set, but no remote",
                           "set remote to the server's address");
        else
            doctor_ok(doctor, "remote", "none is set, so no agent is needed");
        return;
    }
    if (settings->withheld)
        doctor_note(doctor, "remote", settings->withheld,
                    arena_format(arena,
                                 "if you trust it, add `trusted_remotes = %s` to your own settings",
                                 address));
    struct client client = client_new(arena, settings, NULL, cli->call->self);
    struct message status;
    if (client_call(&client, &(struct message){.kind = MESSAGE_STATUS}, &status)) {
        doctor_ok(doctor, "agent",
                  arena_format(arena,
                               "running as process %" PRIu64 ", with %" PRIu64 " uploads queued",
                               status.agent.pid, status.agent.queued_uploads));
        check_server(doctor, &client);
    } else {
        doctor_problem(doctor, "agent", client.trouble,
                       "install ccshim-agent beside ccshim and see that `ccshim-agent --version` "
                       "runs; kill one that hangs");
    }
    client_close(&client);
    check_history(doctor);
}
