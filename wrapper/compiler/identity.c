#include "wrapper/compiler/identity.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/program.h"
#include "wrapper/step/preprocessor_check.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/utsname.h>

struct remembered {
    unsigned char family;
    unsigned char version[3];
    char triple[MEMO_VALUE_SIZE - 4]; /* Cut short if need be: the start says enough. */
};

const char *family_name(enum family family) {
    static const char *const names[] = {"unknown", "gcc", "llvm-clang", "apple-clang", "nvcc"};
    return names[family];
}

const char *architecture_word(struct arena *arena, const char *triple) {
    const char *name = arena_copy(arena, triple, strcspn(triple, "-"));
    return matches_any(name, "x86_64* amd64")         ? "x86_64"
           : matches_any(name, "i386 i486 i586 i686") ? "i386"
           : matches_any(name, "aarch64* arm64*")     ? "arm64"
           : matches_any(name, "arm* thumb*")         ? "arm"
                                                      : name;
}

const char *host_architecture(struct arena *arena) {
    struct utsname system;
    return uname(&system) == 0 ? architecture_word(arena, system.machine) : "";
}

const char *identity_ask(const struct step *step, const char *flag) {
    enum { ANSWER_LIMIT = 4096 };
    struct step bare = *step;
    struct capture capture;
    bare.command = (struct command){0};
    bare.needs_response_file = false;
    bool answered = ask_compiler(&bare, (struct strvec){&flag, 1}, &capture);
    const char *answer = answered ? capture_text(&capture, STREAM_OUT, ANSWER_LIMIT).data : "";
    capture_release(&capture);
    return answer;
}

/* The first number with a dot in it, outside parentheses. */
static void parse_version(const char *text, unsigned char version[3]) {
    int depth = 0;
    for (const char *at = text; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (depth || at == text || at[-1] != ' ' || !isdigit((unsigned char)*at) ||
            at[strspn(at, "0123456789")] != '.')
            continue;
        char *end = (char *)at - 1;
        for (int part = 0; part < 3 && (!part || *end == '.'); part++)
            version[part] = (unsigned char)strtoul(end + 1, &end, 10);
        return;
    }
}

static struct remembered probe(const struct step *step) {
    struct remembered result = {0};
    const char *banner = identity_ask(step, "--version");
    result.family =
        strstr(banner, "Apple clang") || strstr(banner, "Apple LLVM") ? FAMILY_APPLE_CLANG
        : strstr(banner, "clang version") || strstr(banner, "oneAPI") ? FAMILY_LLVM_CLANG
        : strstr(banner, "Cuda compiler")                             ? FAMILY_NVCC
        : strstr(banner, "Free Software Foundation")                  ? FAMILY_GCC
                                                                      : FAMILY_UNKNOWN;
    parse_version(banner, result.version);
    const char *triple =
        result.family && result.family != FAMILY_NVCC ? identity_ask(step, "-dumpmachine") : "";
    size_t length = strcspn(triple, " \r\n");
    /* Every GNU program has the same banner. */
    if (result.family == FAMILY_GCC && !length)
        return (struct remembered){0};
    memcpy(result.triple, triple,
           length < sizeof result.triple ? length : sizeof result.triple - 1);
    return result;
}

/* A script may choose its compiler or target by any variable that it names. */
static void put_variables_of_script(struct buffer *key, const char *script) {
    for (const char *at = script; (at = strchr(at, '$')); at++) {
        const char *name = at + 1 + (at[1] == '{');
        size_t length = 0;
        while (isalnum((unsigned char)name[length]) || name[length] == '_')
            length++;
        name = arena_copy(key->arena, name, length);
        const char *value = matches_any(name, "PWD OLDPWD _") ? NULL : getenv(name);
        put_string(key, value ? value : "");
    }
}

bool identity_describe(const struct step *step, struct buffer *key) {
    enum { LONGEST_SCRIPT = 64 << 10 };
    struct bytes text;
    uint64_t version = version_of(&step->store->memo, step->compiler.path);
    const char *override = getenv("CCC_OVERRIDE_OPTIONS");
    put_word(key, version);
    /* clang takes its target from the name that it is called by. */
    put_string(key, step->compiler.path);
    if (override)
        put_string(key, override);
    if (!program_is_known(program_kind_of(&step->store->memo, step->compiler.path)) &&
        read_file(step->arena, step->compiler.path, LONGEST_SCRIPT, &text) &&
        after_prefix(text.data, "#!")) {
        put_string(key, program_search_path());
        put_variables_of_script(key, text.data);
    }
    return version;
}

static struct remembered recall(const struct step *step) {
    struct remembered result;
    struct buffer key = {.arena = step->arena};
    bool exists = identity_describe(step, &key);
    if (!memo_get(&step->store->memo, MEMO_IDENTITY, buffer_bytes(&key), &result, sizeof result)) {
        struct bypass ignored = {0};
        result = probe(step);
        if (exists && !step->store->folder.read_only && store_prepare(step->store, &ignored))
            memo_put(&step->store->memo, MEMO_IDENTITY, buffer_bytes(&key), &result, sizeof result);
    }
    return result;
}

struct identity identity_of(const struct step *step) {
    struct arena *arena = step->arena;
    struct remembered known = recall(step);
    struct identity identity = {known.family <= FAMILY_NVCC ? (enum family)known.family
                                                            : FAMILY_UNKNOWN,
                                {known.version[0], known.version[1], known.version[2]},
                                arena_copy(arena, known.triple, sizeof known.triple),
                                "",
                                {0}};
    const char *width = "";
    struct strvec named = {0};
    FOR_ARGUMENTS (argument, &step->command) {
        const char *name = argument->option->name;
        if (identity.family != FAMILY_GCC &&
            (!strcmp(name, "-target") || !strcmp(name, "--target=")))
            identity.triple = argument->value;
        else if (!strcmp(name, "-arch"))
            strvec_push(arena, &named, architecture_word(arena, argument->value));
        else if (!strcmp(name, "-m") && matches_any(argument->value, "32 64"))
            width = argument->value;
    }
    const char *triple = identity.triple, *architecture = architecture_word(arena, triple);
    identity.os = matches_any(triple, "*-apple-* *-darwin* *-macos*")   ? "darwin"
                  : matches_any(triple, "*-linux*")                     ? "linux"
                  : matches_any(triple, "*-windows* *-mingw* *-cygwin") ? "windows"
                                                                        : "";
    if (*width && matches_any(architecture, "x86_64 i386"))
        architecture = *width == '3' ? "i386" : "x86_64";
    else if (*width && identity.family != FAMILY_GCC && matches_any(architecture, "arm64 arm"))
        architecture = *width == '3' ? "arm" : "arm64";
    if (named.count && !strcmp(identity.os, "darwin"))
        identity.architectures = named;
    else
        strvec_push(arena, &identity.architectures, architecture);
    return identity;
}
