#include "wrapper/compiler/failure.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/family.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const *const starved = STRINGS(
    "Killed", "out of memory", "Out of memory", "memory exhausted", "Cannot allocate memory",
    "std::bad_alloc", "Allocation failed", "failed to map segment");
/* Trying again will not help, and another compiler would fare no better. */
static const char *const *const obstructed =
    STRINGS("No space left", "Disk quota exceeded", "File too large", "size limit exceeded",
            "time limit exceeded", "Too many open files", "Resource temporarily unavailable",
            "Terminated", "Interrupt", "Hangup", "Broken pipe", "unable to make temporary file",
            "Cannot create temporary file");
/* Each family has more. */
static const char *const *const crashed =
    STRINGS("Segmentation fault", "internal error", "Internal error");
static const char *const *const unclear = STRINGS(
    "Input/output error", "Stale file handle", "Interrupted system call", "Broken pipe",
    "Text file busy", "Read-only file system", "Bad file descriptor", "Connection ", "timed out");

/* Lines with these go on to name something in the source. */
static const char *const *const naming =
    STRINGS(": In ", ": in function", ": note: ", "): error: ", "): warning", "undefined reference",
            "undefined symbol", "multiple definition", "referenced by");

static const char *skip_escape(const char *at, const char *end) {
    if (at + 1 < end && at[1] == '[') {
        for (at += 2; at < end && (*at < '@' || *at > '~');)
            at++;
    } else if (at + 1 < end && at[1] == ']') {
        for (at += 2; at < end && *at != '\a' && !(*at == '\\' && at[-1] == '\33');)
            at++;
    }
    return at < end ? at + 1 : end;
}

struct strvec diagnostic_lines(struct arena *arena, struct bytes diagnostics) {
    struct buffer plain = {.arena = arena};
    for (const char *at = diagnostics.data, *end = at + diagnostics.size; at < end;) {
        if (*at == '\33')
            at = skip_escape(at, end);
        else if (*at++)
            buffer_add_char(&plain, at[-1]);
    }
    return strvec_split(arena, buffer_text(&plain), '\n');
}

static bool says_any(const char *line, const char *const *phrases) {
    FOR_STRINGS (phrase, phrases) {
        size_t length = strlen(phrase);
        for (const char *at = line; (at = strstr(at, phrase)); at++)
            if ((at == line || !is_word(at[-1])) &&
                !(is_word(at[length - 1]) && is_word(at[length])))
                return true;
    }
    return false;
}

/* Source text that the compiler quotes, and the messages of errors that the source asked for. */
static bool is_users_text(struct strvec lines, size_t index) {
    const char *line = lines.items[index];
    const char *next = index + 1 < lines.count ? lines.items[index + 1] : "";
    const char *located = strstr(line, ": error: "), *warned = strstr(line, ": warning: ");
    located = located ? located : strstr(line, ": fatal error: ");
    located = located && (!warned || located < warned) ? located : warned;

    FOR_STRINGS (phrase, naming)
        if (strstr(line, phrase))
            return true;
    const char *after_number = line + strspn(line, " +0123456789");
    return *after_number == '|' || after_prefix(after_number, ".\t") ||
           (strchr(next, '^') && !next[strspn(next, " \t~^")]) ||
           (located && located > line && located[-1] >= '0' && located[-1] <= '9' &&
            memchr(line, ':', (size_t)(located - line)));
}

enum failure failure_of(struct arena *arena, int wait_status, struct bytes diagnostics) {
    if (!wait_status)
        return FAILURE_NONE;
    int signal_number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    int code = signal_number ? 0 : WEXITSTATUS(wait_status);
    bool is_starved = signal_number == SIGKILL || code == 128 + SIGKILL;
    int fatal = signal_number ? signal_number : code - 128;
    bool is_crash = fatal == SIGSEGV || fatal == SIGABRT || fatal == SIGBUS || fatal == SIGILL ||
                    fatal == SIGFPE || fatal == SIGTRAP;
    bool is_obstructed = fatal == SIGXFSZ || fatal == SIGXCPU, is_unclear = code != 1,
         has_error = false;
    struct strvec lines = diagnostic_lines(arena, diagnostics);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        bool says_starved = says_any(line, starved);
        has_error |= strstr(line, "error") || strstr(line, "Error");
        bool says_obstructed = says_any(line, obstructed);
        is_unclear |= says_starved || says_obstructed || says_any(line, unclear);
        if (is_users_text(lines, i))
            continue;
        is_starved |= says_starved;
        is_obstructed |= says_obstructed;
        is_crash |= says_any(line, crashed);
        FOR_FAMILIES (family)
            is_crash |= says_any(line, family->crash_messages);
    }
    return is_obstructed              ? FAILURE_OBSTRUCTED
           : is_starved               ? FAILURE_STARVED
           : is_crash                 ? FAILURE_CRASH
           : is_unclear || !has_error ? FAILURE_UNCLEAR
                                      : FAILURE_ORDINARY;
}

static bool is_nearly_full(const char *path) {
    enum { LEAST_BYTES = 16 << 20, LEAST_FILES = 16 };
    struct statvfs system;
    return statvfs(path, &system) != 0 ||
           (system.f_blocks && (uint64_t)system.f_bavail * system.f_frsize < LEAST_BYTES) ||
           (system.f_files && system.f_favail < LEAST_FILES);
}

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

/* clang takes the first that is set, and does not try another. */
static bool named_temporary_folder_is_unfit(void) {
    FOR_STRINGS (name, STRINGS("TMPDIR", "TMP", "TEMP", "TEMPDIR")) {
        const char *folder = getenv(name);
        struct stat status;
        if (folder && *folder)
            return stat(folder, &status) != 0 || !S_ISDIR(status.st_mode) ||
                   access(folder, W_OK | X_OK) != 0 || is_nearly_full(folder);
    }
    return false;
}

bool failure_may_come_of_temporary_file(void) {
    return is_limited(RLIMIT_FSIZE) || is_nearly_full(temporary_directory());
}

bool failure_may_be_circumstantial(void) {
    return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) || is_limited(RLIMIT_CPU) ||
           is_nearly_full(".") || failure_may_come_of_temporary_file() ||
           named_temporary_folder_is_unfit();
}
