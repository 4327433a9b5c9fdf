/* A specs file replaces or extends the specs that are built into gcc. Many are a copy of those with
 * one line changed, so what counts is how each spec differs from the built-in one of its name. */
#include "wrapper/compiler/flag_files.h"

#include "cache/util/paths.h"
#include "wrapper/args/words.h"
#include "wrapper/compiler/spec_terms.h"

enum { MOST_FILES = 64 };

struct specs {
    struct flag_files *files;
    struct table texts; /* By name. */
    struct strvec names;
    unsigned file_count;
};

static void define(struct specs *specs, const char *name, const char *text) {
    struct arena *arena = specs->files->arena;
    const char *old = table_get(&specs->texts, bytes_of(name));
    if (!old)
        strvec_push(arena, &specs->names, name);
    bool appends = *text == '+' && isspace((unsigned char)text[1]);
    table_put(arena, &specs->texts, bytes_of(name),
              arena_concat(arena, appends && old ? old : "", text + appends));
}

/* As gcc does, this stops inside three newlines in a row, which make an empty spec. */
static const char *skip_blanks(const char *at) {
    while (!after_prefix(at, "\n\n\n") && *at && strchr(" \t\n#", *at)) {
        at += *at == '#' ? strcspn(at, "\n") : 0;
        at += *at != '\0';
    }
    return at + (*at == '\n');
}

/* A spec ends at an empty line. */
static const char *take_body(struct arena *arena, const char **text) {
    struct buffer body = {.arena = arena};
    const char *at = *text, *end = at;
    while (*end && !(*end == '\n' && (!end[1] || end[1] == '\n')))
        end++;
    while (at < end) {
        if (after_prefix(at, "\\\n"))
            at += 2;
        else if (*at == '#')
            at += strcspn(at, "\n");
        else
            buffer_add_char(&body, *at++);
    }
    *text = end;
    return buffer_text(&body);
}

static struct strvec words_of(struct arena *arena, const char *text, const char *separators) {
    struct strvec words = {0};
    for (size_t length; *(text += strspn(text, separators)); text += length)
        strvec_push(arena, &words, arena_copy(arena, text, length = strcspn(text, separators)));
    return words;
}

static void read_specs_file(struct specs *specs, const char *name, bool may_be_absent);

static void obey(struct specs *specs, const char *line) {
    struct strvec words = words_of(specs->files->arena, line, " \t<>");
    const char *renamed = words.count == 3 && !strcmp(words.items[0], "%rename")
                              ? table_get(&specs->texts, bytes_of(words.items[1]))
                              : NULL;
    if (renamed) {
        define(specs, words.items[1], "");
        define(specs, words.items[2], renamed);
    } else if (words.count == 2 && matches_any(words.items[0], "%include %include_noerr")) {
        read_specs_file(specs, words.items[1], has_suffix(words.items[0], "noerr"));
    } else {
        specs->files->is_unreadable = true;
    }
}

static void parse(struct specs *specs, const char *text) {
    struct flag_files *files = specs->files;
    while (*(text = skip_blanks(text)) && !files->is_unreadable) {
        size_t length = strcspn(text, *text == '%' ? "\n" : ":\n");
        const char *head = arena_copy(files->arena, text, length);
        text += length;
        if (*head == '%') {
            obey(specs, head);
        } else if (*text == ':') {
            text = skip_blanks(text + 1);
            const char *body = take_body(files->arena, &text);
            /* Any other kind of entry says how to compile a suffix or a language. */
            if (*head == '*')
                define(specs, arena_copy(files->arena, head + 1, strcspn(head + 1, " \t")), body);
            else
                files->is_unreadable = true;
        } else {
            files->is_unreadable |= length > 0;
        }
    }
}

static void note_variables(struct flag_files *files, const char *spec) {
    for (const char *at = spec; (at = strstr(at, "%:getenv("));) {
        at += strlen("%:getenv(");
        const char *name = arena_copy(files->arena, at, strcspn(at, " \t"));
        for (const char *c = name; *c; c++)
            files->is_unreadable |= !is_word(*c);
        files->is_unreadable |= !*name;
        if (!strvec_has(files->variables, name))
            strvec_push(files->arena, &files->variables, name);
    }
    /* gcc reads such files of its own for the libraries of a link. */
    for (const char *at = spec; (at = strstr(at, "%:include(")); at++)
        files->is_unreadable |=
            !matches_any(arena_copy(files->arena, at, strcspn(at, ")")) + strlen("%:include("),
                         "libgomp.spec libitm.spec libsanitizer.spec libgfortran.spec");
}

static void read_specs_file(struct specs *specs, const char *name, bool may_be_absent) {
    struct flag_files *files = specs->files;
    const char *path;
    files->is_unreadable |= ++specs->file_count > MOST_FILES;
    const char *text = files->is_unreadable ? NULL : files->read(files->context, name, &path);
    files->is_unreadable |= !text && !may_be_absent;
    if (!text)
        return;
    struct buffer lines = {.arena = files->arena};
    for (; *text; text++)
        if (*text != '\r')
            buffer_add_char(&lines, *text);
        else if (text[1] != '\n')
            buffer_add_char(&lines, '\n');
    parse(specs, buffer_text(&lines));
}

/* Whether they test a flag that a key leaves out or respells, or call a function. */
static bool test_loose_flags(struct arena *arena, const char *conditions) {
    struct strvec tests = words_of(arena, conditions, " \t\n|&!");
    for (size_t i = 0; i < tests.count; i++) {
        const char *test = arena_copy(arena, tests.items[i], strcspn(tests.items[i], "*"));
        for (const char *const *flag =
                 STRINGS("D", "I", "MF", "MQ", "MT", "U", "fdebug-prefix-map", "ffile-prefix-map",
                         "fmacro-prefix-map", "frandom-seed", "idirafter", "imacros", "include",
                         "iquote", "isystem", "o", "%");
             *flag; flag++)
            if (after_prefix(test, *flag) ||
                (strchr(tests.items[i], '*') && after_prefix(*flag, test)))
                return true;
    }
    return false;
}

static void add_term(struct flag_files *files, const char *spec, struct spec_term term) {
    struct arena *arena = files->arena;
    bool assembles = strstr(spec, "asm") || !strcmp(spec, "invoke_as");
    /* A target's own spec for -march, which a file must name again if it replaces cc1. */
    if (matches_any(term.word, "%(cc1_cpu) %(cpp_cpu) %(asm_cpu)"))
        return;
    files->is_unclear |= !matches_any(spec, "asm* cc1* cpp* distro_defaults self_spec") ||
                         test_loose_flags(arena, term.conditions) || strchr(term.word, '%') ||
                         (assembles && !*term.word);
    if (strstr(term.word, "local_cpu_detect"))
        strvec_push(arena, &files->words, "-march=native");
    if (*term.word && assembles)
        strvec_push(arena, &files->words, "-Xassembler");
    if (*term.word)
        strvec_push(arena, &files->words, term.word);
}

static struct bytes key_of(struct arena *arena, struct spec_term term) {
    return bytes_of(arena_format(arena, "%s\1%s", term.conditions, term.word));
}

static void compare(struct flag_files *files, const char *spec, struct spec_terms before,
                    struct spec_terms now) {
    struct arena *arena = files->arena;
    struct table unmatched = {0}; /* How often each of the built-in terms has yet to be seen. */
    files->is_unreadable |= before.is_malformed || now.is_malformed;
    for (size_t i = 0; i < before.count; i++) {
        struct bytes key = key_of(arena, before.items[i]);
        size_t *count = table_get(&unmatched, key);
        if (!count)
            table_put(arena, &unmatched, key, count = ARENA_NEW(arena, size_t, 1));
        ++*count;
    }
    for (size_t i = 0; i < now.count; i++) {
        size_t *count = table_get(&unmatched, key_of(arena, now.items[i]));
        if (count && *count)
            --*count;
        else
            add_term(files, spec, now.items[i]);
    }
    /* A prefix map that no longer reaches the compiler must not be trusted. */
    for (size_t i = 0; i < before.count; i++)
        if (*(size_t *)table_get(&unmatched, key_of(arena, before.items[i])))
            files->is_unclear |= test_loose_flags(arena, before.items[i].conditions) ||
                                 !matches_any(spec, "asm cc1 cc1plus cpp self_spec");
}

/* What these add goes to the linker, as if by -Wl, and a link's key has all of its words. */
static bool is_for_linker(const char *spec) {
    return matches_any(spec, "*link* *lib* *startfile* *endfile* lto_*") &&
           !after_prefix(spec, "multilib");
}

void specs_read(struct flag_files *files, const char *built_in, struct strvec names) {
    struct arena *arena = files->arena;
    struct specs before = {.files = files}, now = {.files = files};
    struct table inlined = {0};
    parse(&before, built_in);
    parse(&now, built_in);
    files->is_unreadable |= !before.names.count;
    for (size_t i = 0; i < names.count; i++)
        read_specs_file(&now, names.items[i], false);
    for (size_t i = 0; i < now.names.count; i++) {
        struct bytes name = bytes_of(now.names.items[i]);
        char *text = table_get(&now.texts, name);
        const char *old = table_get(&before.texts, name);
        if (!old)
            table_put(arena, &inlined, name, text);
        if (!old || strcmp(old, text) != 0)
            note_variables(files, text);
    }
    for (size_t i = 0; i < before.names.count && !files->is_unreadable; i++) {
        const char *name = before.names.items[i];
        const char *old = table_get(&before.texts, bytes_of(name));
        const char *text = table_get(&now.texts, bytes_of(name));
        if (!is_for_linker(name) && (strcmp(old, text) != 0 || strstr(text, "%(")))
            compare(files, name, spec_terms_of(arena, old, &(struct table){0}),
                    spec_terms_of(arena, text, &inlined));
    }
}
