#include "wrapper/observe/compiler/programs.h"

#include "wrapper/compiler/macho.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { TEXT_LIMIT = 4 << 20, ASKS_OF_PROGRAM = ASK_READ | ASK_RUN | ASK_CAN_RUN };

bool programs_seek(struct inference *inference, const char *path) {
    bool is_file = S_ISREG(inference_ask(inference, path, ASK_STAT | ASK_CAN_RUN));
    bool can_run = is_file && access(path, X_OK) == 0;
    if (is_file && !can_run)
        inference_ask(inference, path, ASK_READ | ASK_VERBATIM);
    return can_run;
}

const char *programs_seek_on_path(struct inference *inference, const char *name) {
    struct strvec folders = strvec_split(inference->arena, program_search_path(), ':');
    for (size_t i = 0; i < folders.count; i++) {
        const char *path =
            path_join(inference->arena, *folders.items[i] ? folders.items[i] : ".", name);
        if (programs_seek(inference, path))
            return path;
    }
    return NULL;
}

/* A line of the loader's list, such as "\tlibc.so.6 => /lib/libc.so.6 (0x7f00)", or of its log. */
static const char *library_in(struct arena *arena, const char *line) {
    const char *tried = strstr(line, "trying file="), *cache = strstr(line, "search cache=");
    const char *arrow = strstr(line, " => "), *end = strstr(line, " (0x");
    if (tried || cache)
        return strchr(tried ? tried : cache, '=') + 1;
    const char *start = arrow ? arrow + strlen(" => ") : line + strspn(line, " \t");
    return end && end > start && memchr(start, '/', (size_t)(end - start))
               ? arena_copy(arena, start, (size_t)(end - start))
               : NULL;
}

/* The loader lists what it would load, without running the program. glibc's also logs where it
 * looked. */
static bool record_elf_libraries(struct inference *inference, const char *loader,
                                 const char *path) {
    struct arena *arena = inference->arena;
    struct capture capture = capture_new(arena, true);
    struct report report;
    struct launch launch = {.path = loader,
                            .argv = WORDS(arena, loader, "--list", path),
                            .variable = "LD_DEBUG=libs",
                            .stdin_fd = -1,
                            .memo = &inference->step->store->memo,
                            .capture = &capture};
    run_program(arena, &launch, &report);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct strvec lines =
            strvec_split(arena, capture_text(&capture, stream, TEXT_LIMIT).data, '\n');
        for (size_t i = 0; i < lines.count; i++) {
            const char *library = library_in(arena, lines.items[i]);
            if (library)
                inference_read(inference, library);
        }
    }
    capture_release(&capture);
    if (report.interrupted_by)
        kill(getpid(), report.interrupted_by);
    inference_ask(inference, loader, ASKS_OF_PROGRAM);
    inference_read(inference, "/etc/ld.so.preload");
    return (report_succeeded(&report) && !capture.incomplete) ||
           inference_refuse(inference, arena_concat(arena, "the libraries of ", path));
}

struct dylibs {
    struct inference *inference;
    const char *program;
    struct table seen;
};

static const char *expand(const struct dylibs *dylibs, const char *loader, const char *name) {
    struct arena *arena = dylibs->inference->arena;
    const char *rest = after_prefix(name, "@loader_path");
    if (!rest && (rest = after_prefix(name, "@executable_path")))
        loader = dylibs->program;
    return rest ? arena_concat(arena, path_parent(arena, loader), rest) : name;
}

static void add_folders(struct arena *arena, struct strvec *places, const char *variable,
                        const char *name) {
    const char *list = getenv(variable);
    struct strvec folders = list ? strvec_split(arena, list, ':') : (struct strvec){0};
    for (size_t i = 0; i < folders.count; i++)
        strvec_push(arena, places, path_join(arena, folders.items[i], path_name(name)));
}

/* dyld passes over a file for another architecture, so every place counts, and not just the first
 * that has a file. `inherited` are the run paths of the files that led to this one. */
static void record_dylibs_of(struct dylibs *dylibs, const char *path, struct strvec inherited) {
    struct arena *arena = dylibs->inference->arena;
    struct stat status;
    struct strvec libraries = {0}, rpaths = {0}, places = {0};
    if (table_get(&dylibs->seen, bytes_of(path)))
        return;
    table_put(arena, &dylibs->seen, bytes_of(path), arena);
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd >= 0)
        macho_libraries(arena, fd, &libraries, &rpaths);
    close_fd(&fd);
    for (size_t i = 0; i < rpaths.count; i++)
        rpaths.items[i] = expand(dylibs, path, rpaths.items[i]);
    strvec_extend(arena, &rpaths, inherited);
    for (size_t i = 0; i < libraries.count; i++) {
        const char *name = libraries.items[i], *rest = after_prefix(name, "@rpath/");
        add_folders(arena, &places, "DYLD_LIBRARY_PATH", name);
        for (size_t j = 0; rest && j < rpaths.count; j++)
            strvec_push(arena, &places, path_join(arena, rpaths.items[j], rest));
        if (!rest)
            strvec_push(arena, &places, expand(dylibs, path, name));
        add_folders(arena, &places, "DYLD_FALLBACK_LIBRARY_PATH", name);
        /* The system's own libraries are not files, and change only with its version. */
        if (matches_any(name, "/usr/lib/* /System/*"))
            strvec_push(arena, &places, "/System/Library/CoreServices/SystemVersion.plist");
    }
    for (size_t i = 0; i < places.count; i++)
        if (S_ISREG(inference_ask(dylibs->inference, places.items[i], ASK_READ | ASK_VERBATIM)))
            record_dylibs_of(dylibs, file_real_path(arena, places.items[i]), rpaths);
}

void programs_record_dylibs(struct inference *inference, const char *path) {
    struct dylibs dylibs = {inference, file_real_path(inference->arena, path), {0}};
    record_dylibs_of(&dylibs, dylibs.program, (struct strvec){0});
}

static bool work_out(struct inference *inference, struct question *question,
                     struct buffer *answer) {
    const char *path = question->context;
    bool is_script;
    (void)answer;
    inference_ask(inference, path, ASKS_OF_PROGRAM);
    const char *real = inference_resolve(inference, ".", path, ASK_RUN);
    const char *loader = program_interpreter(inference->arena, path, &is_script);
    if (!loader)
        programs_record_dylibs(inference, path);
    return !loader ||
           record_elf_libraries(inference, loader,
                                *real == '/' ? real : arena_concat(inference->arena, "./", real));
}

bool programs_record(struct inference *inference, const char *name) {
    struct arena *arena = inference->arena;
    const char *path = strchr(name, '/') ? name : programs_seek_on_path(inference, name);
    unsigned traits =
        path ? program_traits(&inference->step->store->memo, path) : 1U << PROGRAM_UNKNOWN;
    if (!program_is_known(traits) || program_has(traits, PROGRAM_MULTI_PASS))
        return inference_refuse(inference, arena_concat(arena, "an unknown program, ", name));
    inference->programs |= traits;
    struct question question = {WORDS(arena, "the libraries of", path), *path != '/', work_out,
                                .context = path};
    return inference_answer(inference, question, &(struct bytes){0});
}
