#include "wrapper/compiler/identity.h"

#include "cache/trace/stamp.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/compiler.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/utsname.h>

struct remembered {
    unsigned char family;
    unsigned char version[3];
    char triple[MEMO_VALUE_SIZE - 4]; /* Cut short if need be: the start says enough. */
};

const char *family_name(const struct compiler_family *family) {
    return family ? family->name : "unknown";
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

const char *identity_ask(struct store *store, const struct compiler *compiler, const char *flag) {
    enum { ANSWER_LIMIT = 4096 };
    struct capture capture;
    bool answered = compiler_ask(&store->memo, compiler, (struct strvec){&flag, 1}, &capture);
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

static struct remembered probe(struct store *store, const struct compiler *compiler) {
    struct remembered result = {0};
    const char *banner = identity_ask(store, compiler, "--version");
    const struct compiler_family *found = NULL;
    FOR_FAMILIES (family) {
        FOR_STRINGS (text, family->banners) {
            found = strstr(banner, text) ? family : found;
        }
    }
    result.family = found ? found->number : 0;
    /* hipcc gives its own version before that of its compiler. */
    parse_version(after_prefix(banner, "HIP version") ? banner + strcspn(banner, "\n") : banner,
                  result.version);
    const char *triple =
        found && !found->has_own_syntax ? identity_ask(store, compiler, "-dumpmachine") : "";
    size_t length = strcspn(triple, " \r\n");
    /* Every GNU program has gcc's banner, but only a compiler has a target of its own. */
    if (found && !found->has_own_syntax && !found->takes_target && !length)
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
        while (is_word(name[length]))
            length++;
        name = arena_copy(key->arena, name, length);
        const char *value = matches_any(name, "PWD OLDPWD _") ? NULL : getenv(name);
        put_string(key, value ? value : "");
    }
}

/* Apple's /usr/bin/clang stays the same file when another Xcode is chosen or installed. */
static void put_xcode(struct store *store, struct buffer *key) {
    const char *named = getenv("DEVELOPER_DIR");
    FOR_STRINGS (folder,
                 STRINGS(named ? named : "", "/var/db/xcode_select_link",
                         "/var/select/developer_dir", "/Applications/Xcode.app/Contents/Developer",
                         "/Library/Developer/CommandLineTools")) {
        FOR_STRINGS (rest, STRINGS("/usr", "/Toolchains/XcodeDefault.xctoolchain/usr",
                                   "/Contents/Developer/Toolchains/XcodeDefault.xctoolchain/usr")) {
            struct stat status;
            const char *clang = arena_format(store->folder.arena, "%s%s/bin/clang", folder, rest);
            put_word(key, stat(clang, &status) == 0 ? stamp_of(&status) : 0);
        }
    }
}

bool identity_describe(struct store *store, const struct compiler *compiler, struct buffer *key) {
    enum { LONGEST_SCRIPT = 64 << 10 };
    struct bytes text;
    uint64_t version = version_of(&store->memo, compiler->path);
    const char *override = getenv("CCC_OVERRIDE_OPTIONS");
    put_word(key, version);
    /* clang takes its target from the name that it is called by. */
    put_string(key, compiler->path);
    if (override)
        put_string(key, override);
    FOR_STRINGS (name, family_called(compiler->path)->choosing_variables) {
        const char *value = getenv(name);
        put_string(key, value ? value : "");
    }
    unsigned traits = program_traits(&store->memo, compiler->path);
    if (program_has(traits, PROGRAM_SEEKS_XCODE))
        put_xcode(store, key);
    if (!program_is_known(traits) &&
        read_file(store->folder.arena, compiler->path, LONGEST_SCRIPT, &text) &&
        after_prefix(text.data, "#!")) {
        put_string(key, program_search_path());
        put_variables_of_script(key, text.data);
    }
    return version;
}

static struct remembered recall(struct store *store, const struct compiler *compiler) {
    struct remembered result;
    struct buffer key = {.arena = store->folder.arena};
    bool exists = identity_describe(store, compiler, &key);
    if (!memo_get(&store->memo, MEMO_IDENTITY, buffer_bytes(&key), &result, sizeof result)) {
        result = probe(store, compiler);
        if (exists && !store->folder.read_only && store_prepare(store, &(struct bypass){0}))
            memo_put(&store->memo, MEMO_IDENTITY, buffer_bytes(&key), &result, sizeof result);
    }
    return result;
}

struct identity identity_of(struct store *store, const struct compiler *compiler,
                            const struct command *command) {
    struct arena *arena = store->folder.arena;
    struct remembered known = recall(store, compiler);
    struct identity identity = {NULL,
                                {known.version[0], known.version[1], known.version[2]},
                                arena_copy(arena, known.triple, sizeof known.triple),
                                "",
                                {0}};
    FOR_FAMILIES (family)
        if (known.family && family->number == known.family)
            identity.family = family;
    bool has_one_target =
        identity.family && !identity.family->takes_target && !identity.family->has_own_syntax;
    const char *width = "";
    struct strvec named = {0};
    FOR_ARGUMENTS (argument, command) {
        const char *name = argument->option->name;
        if (!has_one_target && (!strcmp(name, "-target") || !strcmp(name, "--target=")))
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
    else if (*width && !has_one_target && matches_any(architecture, "arm64 arm"))
        architecture = *width == '3' ? "arm" : "arm64";
    if (named.count && !strcmp(identity.os, "darwin"))
        identity.architectures = named;
    else
        strvec_push(arena, &identity.architectures, architecture);
    return identity;
}
