#include "wrapper/remote_cache/remote.h"

#include "cache/trace/content_sha256.h"
#include "cache/trace/portable_facts.h"
#include "cache/util/clock.h"
#include "wrapper/remote_cache/selector.h"
#include "wrapper/remote_cache/validate.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/probe.h"
#include "wrapper/step/rebase.h"

#include <errno.h>
#include <sys/statvfs.h>

enum { RECORD_VERSION = 1, GENERATIONS = 4, MOST_FETCHES = 8 };
enum { SELECTIONS_LIMIT = 32 << 20, CONSTRAINTS_LIMIT = 1 << 20 };

struct remote *remote_new(const struct step *step, const char *self) {
    if (!*step->settings->of[SETTING_REMOTE].text)
        return NULL;
    struct remote *remote = ARENA_NEW(step->arena, struct remote, 1);
    remote->client = client_new(step->arena, step->settings, &step->store->memo, self);
    return remote;
}

bool remote_note(struct remote *remote, const char *trouble) {
    if (!remote->trouble) {
        remote->trouble = trouble ? trouble : remote->client.trouble;
        remote->trouble_kind =
            !trouble && remote->client.fault == FAULT_WORKER ? TROUBLE_OF_WORKER : TROUBLE_OF_CALL;
    }
    return false;
}

/* Standard input is known only by a weak digest, and Bazel's probes take less than a round trip. */
static bool is_shareable(const struct step *step) {
    return step->stdin_fd < 0 && probe_of(step) != PROBE_TOOLCHAIN;
}

/* Sends FIND or FETCH. */
static bool ask_agent(struct remote *remote, enum message_kind kind, struct cas_digest *keys,
                      size_t count, struct message *reply) {
    bool would_execute = remote->client.settings->of[SETTING_REMOTE_EXEC].number;
    struct message request = {kind, .lookup = {keys, count, would_execute}};
    return client_call(&remote->client, &request, reply) || remote_note(remote, NULL);
}

static unsigned *generation_of(struct remote *remote, const struct selection *selection) {
    struct bytes key = {(const char *)selection->key.hash, SHA256_SIZE};
    unsigned *generation = table_get(&remote->generations, key);
    if (!generation) {
        generation = ARENA_NEW(remote->client.arena, unsigned, 1);
        table_put(remote->client.arena, &remote->generations, key, generation);
    }
    return generation;
}

/* When all are broken the first is written again, which helps where overwriting is allowed. */
static struct cas_digest current_key(struct remote *remote, const struct selection *selection) {
    struct cas_digest key = selection->key;
    key.hash[0] ^= (unsigned char)(*generation_of(remote, selection) % GENERATIONS);
    return key;
}

static struct bytes encode_record(const struct step *step, const struct result *result,
                                  const struct selection *selection) {
    struct arena *arena = step->arena;
    struct buffer record = {.arena = arena}, constraints = record;
    struct fact *absent = NULL;
    size_t count = 0;
    for (size_t i = 0; i < result->fact_count; i++)
        if (result->facts[i].answer == ANSWER_ABSENT)
            *ARENA_PUSH(arena, absent, count) = result->facts[i];
    put_strvec(&constraints, result->constraints.roots);
    put_strvec(&constraints, result->constraints.dependency_targets);
    put_number(&constraints, result->constraints.dependency_style);
    put_number(&constraints, result->constraints.ignores_unused_macros);
    put_number(&record, RECORD_VERSION);
    put_cas_digest(&record, selection->key);
    put_bytes(&record, remote_encode_trace(arena, &result->trace));
    put_bytes(&record, buffer_bytes(&constraints));
    put_bytes(&record, questions_encode(arena, absent, count, step->roots));
    put_cas_digest(&record, content_of_loader_cache(arena, absent, count));
    return buffer_bytes(&record);
}

/* The writer's roots and targets are those that its dependency file has. */
static bool decode_constraints(const struct step *step, struct bytes encoded,
                               struct constraints *constraints) {
    struct reader reader = reader_of(encoded);
    if (encoded.size > CONSTRAINTS_LIMIT)
        return false;
    constraints->roots = get_strvec(step->arena, &reader);
    constraints->dependency_targets = get_strvec(step->arena, &reader);
    uint64_t style = get_number(&reader);
    constraints->dependency_style =
        style <= STYLE_CLANG ? (enum dependency_style)style : STYLE_UNKNOWN;
    constraints->ignores_unused_macros = get_number(&reader);
    constraints->defines = step->defines;
    constraints->key_fields = constraints_key_fields(step);
    return !reader.failed && constraints->roots.count == step->roots.count;
}

static bool decode_record(const struct step *step, struct reader *reader,
                          const struct selection *selection, struct result *result,
                          struct bytes *absent) {
    struct arena *arena = step->arena;
    result->constraints = selection->constraints;
    result->facts = selection->facts;
    result->fact_count = selection->fact_count;
    return get_number(reader) == RECORD_VERSION &&
           cas_digest_equal(get_cas_digest(reader), selection->key) &&
           remote_decode_trace(arena, get_bytes(reader), &result->trace) &&
           decode_constraints(step, get_bytes(reader), &result->constraints) &&
           questions_decode(arena, *absent = get_bytes(reader), step->roots, &result->facts,
                            &result->fact_count) &&
           !reader->failed;
}

/* Most absent headers were sought in folders that are absent too, and one look covers each. */
static bool is_in_absent_folder(struct arena *arena, struct table *folders, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return false;
    struct bytes folder = {path, (size_t)(slash - path)};
    bool *is_absent = table_get(folders, folder);
    if (!is_absent) {
        is_absent = ARENA_NEW(arena, bool, 1);
        *is_absent =
            stat(arena_copy(arena, folder.data, folder.size), &(struct stat){0}) && errno == ENOENT;
        table_put(arena, folders, folder, is_absent);
    }
    return *is_absent;
}

/* A library that the writer's loader did not find must not be in our loader's cache either. */
static bool absences_hold(const struct step *step, struct fact *absent, size_t count,
                          struct cas_digest libraries) {
    struct table folders = {0};
    for (size_t i = 0; i < count; i++)
        if (!is_in_absent_folder(step->arena, &folders, absent[i].path) &&
            (!question_answer(&step->store->memo, &absent[i]) || absent[i].answer != ANSWER_ABSENT))
            return false;
    return cas_digest_equal(libraries, content_of_loader_cache(step->arena, absent, count));
}

/* The result's facts as its writer spelled them, under its own roots. */
static bool facts_as_stored(const struct step *step, const struct result *result,
                            struct bytes present, struct bytes absent, struct recording *stored) {
    struct strvec roots = result->constraints.roots;
    if (!questions_decode(step->arena, present, roots, &stored->facts, &stored->fact_count) ||
        !questions_decode(step->arena, absent, roots, &stored->facts, &stored->fact_count))
        return false;
    for (size_t i = 0; i < stored->fact_count; i++)
        stored->facts[i].kind = result->facts[i].kind;
    return true;
}

static bool holds_under_our_roots(const struct step *step, struct result *result,
                                  struct bytes present, struct bytes absent) {
    struct recording stored = {0};
    struct pending_checks pending = {0};
    if ((rebase_needs_facts(step, &result->constraints) &&
         !facts_as_stored(step, result, present, absent, &stored)) ||
        rebase_check(step, &result->constraints, stored, &pending) ||
        (pending.checks &&
         !(preprocessor_can_check(step) && preprocessor_confirms(step, &pending))))
        return false;
    rebase_settle(step, &result->constraints);
    return true;
}

enum fitness { ACCEPTED, STALE, BROKEN };

/* Returns NULL, or what is wrong with the reply. `record` is left after the absent paths. */
static const char *take_result(const struct step *step, struct message *reply,
                               const struct selection *selection, struct result *result,
                               struct reader *record, struct bytes *absent) {
    *record = reader_of(remote_read_record(step->arena, reply));
    if (*reply->download.flaw)
        return reply->download.flaw;
    if (!decode_record(step, record, selection, result, absent) ||
        !remote_take_files(step, reply, result))
        return "it is malformed";
    return validate_outputs(step, &result->trace) ? NULL
                                                  : "it would write outside the step's own outputs";
}

static enum fitness judge(struct remote *remote, const struct step *step, struct message *reply,
                          const struct selection *selection, struct result *result) {
    struct reader record;
    struct bytes absent = {"", 0};
    const char *flaw = take_result(step, reply, selection, result, &record, &absent);
    if (flaw) {
        remote_note(remote, arena_concat(step->arena, "an entry was refused: ", flaw));
        return BROKEN;
    }
    size_t present = selection->fact_count;
    return absences_hold(step, result->facts + present, result->fact_count - present,
                         get_cas_digest(&record)) &&
                   holds_under_our_roots(step, result, selection->questions, absent)
               ? ACCEPTED
               : STALE;
}

static void note_near_miss(struct remote_near_misses *near, const struct constraints *constraints) {
    near->count++;
    near->context |= constraints->context;
    for (size_t i = 0; i < constraints->roots.count; i++)
        near->has_pinned_root |= constraints->root_flags[i] & ROOT_PINNED;
}

static struct bytes read_selector(struct remote *remote, struct arena *arena, int fd) {
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    char *slot = arena_alloc(arena, size);
    read_at(fd, slot, size, 0, &size);
    return slot_decode(arena, &remote->peaks, (struct bytes){slot, size});
}

static size_t find_selections(struct remote *remote, const struct step *step,
                              struct selection *selections) {
    struct cas_digest key = selector_key(step);
    struct message reply;
    size_t count = 0, memory = 0;
    if (!ask_agent(remote, MESSAGE_FIND, &key, 1, &reply))
        return 0;
    if (*reply.download.flaw)
        remote_note(remote,
                    arena_concat(step->arena, "an entry was refused: ", reply.download.flaw));
    for (size_t i = 0; i < reply.fd_count && memory < SELECTIONS_LIMIT; i++) {
        bool taken = selection_take(step, read_selector(remote, step->arena, reply.fds[i]),
                                    &selections[count]);
        for (size_t f = 0; f < selections[count].fact_count; f++)
            memory += sizeof(struct fact) + strlen(selections[count].facts[f].path);
        note_near_miss(&remote->near_misses, &selections[count].constraints);
        count += taken;
    }
    message_close_files(&reply);
    return count;
}

bool remote_look_up(struct remote *remote, const struct step *step, struct result *result) {
    remote->near_misses = (struct remote_near_misses){0};
    remote->peaks = (struct slot_peaks){0};
    if (!is_shareable(step))
        return false;
    int64_t started_ns = clock_wall_ns();
    struct selection *selections = ARENA_NEW(step->arena, struct selection, MOST_FILES);
    size_t count = find_selections(remote, step, selections);
    for (int fetches = 0; count && fetches < MOST_FETCHES; fetches++) {
        struct cas_digest keys[MOST_FILES];
        struct message reply;
        for (size_t i = 0; i < count; i++)
            keys[i] = current_key(remote, &selections[i]);
        if (!ask_agent(remote, MESSAGE_FETCH, keys, count, &reply))
            return false;
        if (reply.download.key_index >= count)
            break;
        selections += reply.download.key_index;
        count -= reply.download.key_index;
        *result = (struct result){.started_ns = started_ns};
        enum fitness fitness = judge(remote, step, &reply, selections, result);
        message_close_files(&reply);
        if (fitness == ACCEPTED)
            return true;
        result_close(result);
        if (fitness == STALE || ++*generation_of(remote, selections) == GENERATIONS) {
            selections++;
            count--;
        }
    }
    return false;
}

bool remote_would_accept(const struct step *step, const struct result *result) {
    return is_shareable(step) && validate_outputs(step, &result->trace);
}

/* A broken result counts as none, and the next generation is then the one to write. */
static bool has_result(struct remote *remote, const struct step *step,
                       const struct selection *selection, bool *is_there) {
    for (unsigned *generation = generation_of(remote, selection); *generation < GENERATIONS;
         ++*generation) {
        struct cas_digest key = current_key(remote, selection);
        struct result theirs = {.fds = NULL};
        struct message reply;
        if (!ask_agent(remote, MESSAGE_FETCH, &key, 1, &reply))
            return false;
        bool is_found = !reply.download.key_index;
        *is_there = is_found && !take_result(step, &reply, selection, &theirs, &(struct reader){0},
                                             &(struct bytes){0});
        message_close_files(&reply);
        result_close(&theirs);
        if (*is_there || !is_found)
            break;
    }
    return true;
}

bool remote_has(struct remote *remote, const struct step *step, struct result *result,
                bool *is_there) {
    struct cas_digest key = selector_key(step);
    struct selection selection;
    struct message reply;
    drop_host_local_facts(step, result);
    struct bytes selector = selection_make(step, result, &selection);
    *is_there = false;
    if (!selector.size || !ask_agent(remote, MESSAGE_FIND, &key, 1, &reply))
        return false;
    bool has_selector = false;
    for (size_t i = 0; i < reply.fd_count; i++) {
        struct bytes theirs = read_selector(remote, step->arena, reply.fds[i]);
        has_selector |=
            theirs.size == selector.size && !memcmp(theirs.data, selector.data, theirs.size);
    }
    message_close_files(&reply);
    return !has_selector || has_result(remote, step, &selection, is_there);
}

static bool spool_text(struct arena *arena, struct message *request, const char *name,
                       struct bytes text) {
    file_list_add(arena, &request->publication.files, name, (struct cas_digest){.size = text.size});
    return write_all(request->fds[0], text.data, text.size);
}

/* The copy is of the bytes that were stored only if the file still has their digest afterwards. */
static bool spool_blobs(struct arena *arena, struct message *request, const struct result *result) {
    for (size_t i = 0; i < result_blob_count(result); i++) {
        const struct blob *blob = result_blob(result, i);
        uint64_t copied = 0;
        struct digest now;
        if (!blob->size)
            continue;
        file_list_add(arena, &request->publication.files, arena_format(arena, "%zu", i),
                      (struct cas_digest){.size = blob->size});
        if (!copy_from(result->fds[i], &copied, request->fds[0]) || copied != blob->size ||
            !digest_file(result->fds[i], &now) || !digest_equal(now, blob->digest))
            return false;
    }
    return true;
}

/* The queue must never be what fills the build's disk. */
static bool has_room(int spool, const struct result *result) {
    uint64_t wanted = 128 << 20;
    struct statvfs disk;
    for (size_t i = 0; i < result_blob_count(result); i++)
        wanted += 2 * result_blob(result, i)->size;
    return fstatvfs(spool, &disk) != 0 || !disk.f_blocks || wanted / disk.f_frsize < disk.f_bavail;
}

bool remote_publish(struct remote *remote, const struct step *step, struct result *result) {
    struct arena *arena = step->arena;
    struct selection selection;
    if (!remote_uploads(step->settings) || !remote_would_accept(step, result))
        return false;
    drop_host_local_facts(step, result);
    struct bytes selector = selection_make(step, result, &selection);
    if (!selector.size)
        return false;
    struct folder home = agent_folder_find(arena, step->settings, false);
    struct message reply, request = {MESSAGE_PUBLISH,
                                     .publication = {.step_key = selector_key(step),
                                                     .result_key = current_key(remote, &selection)},
                                     .fds = {agent_folder_scratch(&home)}, .fd_count = 1};
    bool is_queued = false;
    if (!has_room(request.fds[0], result))
        remote_note(remote, "the disk is too full to queue an upload");
    else if (!spool_text(arena, &request, SELECTOR_FILE,
                         slot_encode(arena, &remote->peaks, selector, result->trace.peak_memory)) ||
             !spool_text(arena, &request, RECORD_FILE, encode_record(step, result, &selection)) ||
             !spool_blobs(arena, &request, result))
        remote_note(remote, "the result could not be copied for uploading");
    else if (!(is_queued = client_call(&remote->client, &request, &reply)))
        remote_note(remote, NULL);
    message_close_files(&request);
    return is_queued;
}
