#include "wrapper/driver/agreement.h"

#include "cache/trace/stamp.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"
#include "wrapper/driver/layouts.h"
#include "wrapper/print/message.h"
#include "wrapper/process/signals.h"
#include "wrapper/result/lookup.h"
#include "wrapper/step/preprocessor_check.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define ALIGNMENT_MACRO "__BIGGEST_ALIGNMENT__"

enum { ANSWER_LIMIT = 1 << 20, LISTING_LIMIT = 1 << 30 };

/* 0 if it does not say. */
static uint64_t ask_for_alignment(const struct step *host, struct strvec flags) {
    static const char definition[] = "#define " ALIGNMENT_MACRO " ";
    ADD_WORDS(host->arena, &flags, "-dM", "-E", "-x", "c++", "-");
    const char *line = strstr(ask_for_text(host, flags, ANSWER_LIMIT).data, definition);
    return line ? strtoull(line + strlen(definition), NULL, 10) : 0;
}

struct strvec agreement_flags(const struct step *host, struct strvec host_flags) {
    struct arena *arena = host->arena;
    struct strvec flags = {0}, defines = {0};
    struct buffer key = {.arena = arena};
    uint64_t alignment;
    for (size_t i = 0; i < host_flags.count; i++)
        if (matches_any(host_flags.items[i], "-m* --target=*"))
            strvec_push(arena, &flags, host_flags.items[i]);
    put_word(&key, version_of(&host->store->memo, host->compiler.path));
    put_string(&key, host->compiler.path);
    put_strvec(&key, flags);
    if (host->command.native)
        os_describe_processor(&key);
    if (!memo_get(&host->store->memo, MEMO_ALIGNMENT, buffer_bytes(&key), &alignment,
                  sizeof alignment) &&
        (alignment = ask_for_alignment(host, flags)))
        memo_put(&host->store->memo, MEMO_ALIGNMENT, buffer_bytes(&key), &alignment,
                 sizeof alignment);
    if (alignment)
        ADD_WORDS(arena, &defines, "-U" ALIGNMENT_MACRO,
                  arena_format(arena, "-D" ALIGNMENT_MACRO "=%" PRIu64, alignment));
    return defines;
}

/* NULL if there is no such compiler. `call` is changed, and must outlast the attempt. */
static struct attempt *attempt_of(const struct pass *pass, struct call *call) {
    const char *problem;
    call->arguments = pass->arguments;
    call->step.side = pass->side;
    if (!pass->compiler || compiler_find(&call->step.store->memo, pass->compiler, call->self,
                                         &call->step.compiler, &problem))
        return NULL;
    return attempt_new(call, (struct fallback_choice){0}, false);
}

/* What a finding of agreement holds for: these kernels, and the inputs of the host pass's stored
 * result. The host's object would not do, since it need not show the types that other sources use.
 * Empty if unknown. */
static struct bytes results_of(const struct agreement *agreement, struct call call) {
    struct buffer key = {.arena = call.step.arena};
    struct attempt *attempt = attempt_of(&agreement->host_pass, &call);
    struct bytes kernels;
    struct hit hit;
    if (!attempt || attempt_make_key(attempt) == UNCACHED ||
        !lookup_exact(lookup_begin(&attempt->step), &hit) ||
        !read_file(key.arena, agreement->kernels, LISTING_LIMIT, &kernels))
        return bytes_of("");
    struct digest digest = digest_of(kernels, 0);
    buffer_add(&key, &digest, sizeof digest);
    buffer_add(&key, &hit.id, sizeof hit.id);
    /* Serial numbers start again in a new store. */
    put_word(&key, hit.duration_us);
    return buffer_bytes(&key);
}

/* It is mended, cached and held to the memory budget like any step. It is not the user's, so it is
 * not counted. */
static bool run_listing(const struct listing *listing, struct call call) {
    struct attempt *attempt = attempt_of(&listing->pass, &call);
    if (!attempt)
        return false;
    call.remote = remote_new(&call.step, call.self);
    pipeline_attempt(attempt);
    capture_release(&attempt->capture);
    if (call.remote)
        client_close(&call.remote->client);
    if (attempt->interrupted)
        _exit(signals_mirror(attempt->record.wait_status));
    return !attempt->record.wait_status;
}

static bool list_types(const struct listing *listing, const struct call *call,
                       struct types *types) {
    struct arena *arena = call->step.arena;
    struct bytes content;
    bool is_read =
        run_listing(listing, *call) && read_file(arena, listing->output, LISTING_LIMIT, &content);
    if (listing->output)
        unlink(listing->output);
    return is_read && (listing->pass.side == SIDE_DEVICE ? types_from_spirv
                                                         : types_from_dwarf)(arena, content, types);
}

static bool may_have_kernels(struct arena *arena, const struct agreement *agreement) {
    struct bytes text;
    return !agreement->header || !read_file(arena, agreement->header, LISTING_LIMIT, &text) ||
           bytes_contain(text, "getName()");
}

const char *agreement_check(const struct agreement *agreement, const struct call *call) {
    struct arena *arena = call->step.arena;
    const char *flags = strvec_join(arena, agreement->withheld, ' ');
    struct memo *memo = &call->step.store->memo;
    struct types host, device;
    if (!may_have_kernels(arena, agreement))
        return NULL;
    struct bytes results = results_of(agreement, *call);
    if (results.size && memo_get(memo, MEMO_LAYOUTS_AGREE, results, NULL, 0))
        return NULL;
    bool is_listed = list_types(&agreement->host, call, &host);
    if (is_listed && !list_types(&agreement->device, call, &device)) {
        device = (struct types){0};
        is_listed =
            !layouts_have_kernels(host) || list_types(&agreement->plain_host, call, &device);
    }
    const char *difference = is_listed ? layouts_difference(arena, device, host) : NULL;
    if (!is_listed)
        say(arena,
            "warning: %s: the compilers gave no readable debug information, so it is not known "
            "whether the host and the device lay out their shared types alike under %s",
            agreement->source, flags);
    if (is_listed && !difference && results.size) {
        /* A file may have been edited meanwhile. */
        struct bytes now = results_of(agreement, *call);
        if (now.size && !memcmp(now.data, results.data, now.size))
            memo_put(memo, MEMO_LAYOUTS_AGREE, results, NULL, 0);
    }
    if (!difference)
        return NULL;
    unlink(agreement->output);
    return arena_format(arena,
                        "%s: a kernel shares a type whose layout differs: %s. Only the host pass "
                        "gets %s. Give the type a layout that does not depend on that, as with a "
                        "fixed alignas or -DEIGEN_MAX_STATIC_ALIGN_BYTES=32",
                        agreement->source, difference, flags);
}
