#include "wrapper/driver/proof.h"

#include "cache/util/paths.h"
#include "wrapper/driver/includes.h"
#include "wrapper/driver/roots.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* A name at the edge of a piece counts as a mention. */
static bool mentions_any(struct bytes piece, void *context) {
    const struct strvec *names = context;
    const char *end = piece.data + piece.size;
    for (size_t i = 0; i < names->count; i++) {
        size_t length = strlen(names->items[i]);
        for (const char *at = piece.data;
             (at = memmem(at, (size_t)(end - at), names->items[i], length)); at++)
            if ((at == piece.data || !is_word(at[-1])) &&
                (at + length == end || !is_word(at[length])))
                return true;
    }
    return false;
}

bool proof_is_hopeless(const struct fact *facts, size_t count, struct strvec macros) {
    enum { LONGEST_NAME = 256 };
    bool mentioned = false;
    for (size_t i = 0; i < count && macros.count && !mentioned; i++) {
        struct stat status;
        if (!fact_has_content(&facts[i]) || (facts[i].asks & ASK_RUN) ||
            strstr(path_name(facts[i].path), ".so") || strstr(facts[i].path, "/locale/") ||
            strstr(facts[i].path, "/gconv/"))
            continue;
        int fd = open_regular(AT_FDCWD, facts[i].path, &status);
        mentioned = fd < 0 || search_file(fd, LONGEST_NAME, mentions_any, &macros);
        close_fd(&fd);
    }
    return mentioned;
}

struct strvec preprocessor_arguments(const struct step *step, struct strvec macros) {
    struct strvec arguments = {0};
    FOR_ARGUMENTS (argument, &step->command) {
        enum role role = argument->option->role;
        struct bytes name = macro_name(argument->value);
        if (role == ROLE_MODE || role == ROLE_OUTPUT || role == ROLE_DEPENDENCIES ||
            role == ROLE_DEPENDENCY_FILE || role == ROLE_DEPENDENCY_TARGET ||
            !strcmp(argument->option->name, "-MP") ||
            (role == ROLE_DEFINE &&
             strvec_has(macros, arena_copy(step->arena, name.data, name.size))))
            continue;
        command_spell(step->arena, &step->command, argument, &arguments);
    }
    strvec_push(step->arena, &arguments, "-E");
    return arguments;
}

const char *write_temporary(struct arena *arena, struct bytes content) {
    const char *path;
    int fd =
        create_unique(arena, arena_concat(arena, temporary_directory(), "/ccshim-"), 0600, &path);
    bool written = fd >= 0 && write_all(fd, content.data, content.size);
    if (fd >= 0 && !written)
        unlink(path);
    close_fd(&fd);
    return written ? path : NULL;
}

bool ask_compiler(const struct step *step, struct strvec arguments, struct capture *capture) {
    /* Words that came from a response file may be too many for a command line. */
    const char *response = step->command.expansion.file_count || step->needs_response_file
                               ? write_temporary(step->arena, response_join(step->arena, arguments))
                               : NULL;
    if (response)
        arguments = strvec_of(step->arena,
                              (const char *[]){arena_concat(step->arena, "@", response), NULL});
    struct report report = {.ending = ENDING_NO_RESOURCES};
    struct launch launch = step_launch(step, arguments);
    launch.stdin_fd = create_scratch(step->arena);
    launch.capture = capture;
    *capture = capture_new(step->arena, true);
    if (launch.stdin_fd >= 0)
        run_program(step->arena, &launch, &report);
    close_fd(&launch.stdin_fd);
    if (response)
        unlink(response);
    if (report.interrupted_by)
        kill(getpid(), report.interrupted_by);
    return report_succeeded(&report) && !capture->incomplete && !report.has_survivors;
}

/* Preprocesses with `prelude` read first. */
static bool preprocess_after(const struct step *step, const char *prelude, struct strvec macros,
                             struct capture *capture) {
    struct arena *arena = step->arena;
    const char *path =
        includes_special_file(step) ? NULL : write_temporary(arena, bytes_of(prelude));
    *capture = capture_new(arena, true);
    if (!path)
        return false;
    struct strvec arguments =
        strvec_of(arena, (const char *[]){"-include", path, "-w", "-P", NULL});
    /* Poison spares the macros that were defined before it, so those are printed and searched. */
    if (macros.count)
        strvec_push(arena, &arguments, "-dD");
    strvec_extend(arena, &arguments, preprocessor_arguments(step, macros));
    bool done = ask_compiler(step, arguments, capture);
    unlink(path);
    return done;
}

/* These yield a path after preprocessing. clang names a lambda's type by its file. */
static bool may_name_its_file(int preprocessed, bool is_clang_cxx) {
    return file_contains(preprocessed, "__builtin_FILE") ||
           file_contains(preprocessed, "__builtin_source_location") ||
           (is_clang_cxx && (file_contains(preprocessed, "__PRETTY_FUNCTION__") ||
                             file_contains(preprocessed, "__builtin_FUNCTION")));
}

static bool holds_a_root(const struct step *step, int preprocessed, struct strvec roots) {
    bool *found = ARENA_NEW(step->arena, bool, roots.count);
    if (!roots.count || preprocessed < 0)
        return false;
    roots_search(preprocessed, roots, found);
    bool is_clang = program_kind_of(&step->store->memo, step->compiler.path) == PROGRAM_CLANG;
    return memchr(found, true, roots.count) ||
           may_name_its_file(preprocessed, is_clang && step_may_be_cxx(step));
}

/* The compiler proper expands the macros in some pragmas, which -E leaves as they are. */
static bool may_use_macros(const struct capture *capture, struct strvec macros) {
    enum { TEXT_LIMIT = 256 << 20 };
    struct bytes text = capture_text(capture, STREAM_OUT, TEXT_LIMIT);
    const char *end = text.data + text.size, *at = text.data;
    while ((at = memmem(at, (size_t)(end - at), "#pragma ", strlen("#pragma ")))) {
        at += strlen("#pragma ");
        const char *line = arena_copy(capture->arena, at, strcspn(at, "\n"));
        const char *packing = after_prefix(line, "pack"), *second = strchr(line, ' ');
        bool is_literal =
            packing ? !packing[strspn(packing, "( pusho,0123456789)")]
                    : second && matches_any(second + 1, "diagnostic* visibility* system_header* "
                                                        "push_options* pop_options* target*");
        if (!is_literal)
            return true;
    }
    return text.size == TEXT_LIMIT || mentions_any(text, &macros);
}

bool proof_settles(const struct step *step, const struct doubts *doubts) {
    struct buffer prelude = {.arena = step->arena};
    for (size_t i = 0; i < doubts->macros.count; i++) {
        const char *name = doubts->macros.items[i];
        buffer_add_text(&prelude, arena_format(step->arena,
                                               "#ifdef %s\n#error\n#endif\n#pragma GCC poison %s\n",
                                               name, name));
    }
    struct capture capture;
    bool proved = preprocess_after(step, buffer_text(&prelude), doubts->macros, &capture) &&
                  !(doubts->macros.count && may_use_macros(&capture, doubts->macros)) &&
                  !holds_a_root(step, capture.channels[STREAM_OUT].copy, doubts->roots);
    capture_release(&capture);
    return proved;
}

bool proof_of_timelessness(const struct step *step) {
    struct capture capture;
    bool proved = preprocess_after(step, "#pragma GCC poison __DATE__ __TIME__ __TIMESTAMP__\n",
                                   (struct strvec){0}, &capture);
    capture_release(&capture);
    return proved;
}
