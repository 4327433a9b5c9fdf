#include "wrapper/observe/compiler/link_input.h"

#include "wrapper/compiler/elf.h"
#include "wrapper/compiler/macho.h"

#include <fcntl.h>
#include <stdlib.h>

enum { MAGIC_SIZE = 8, NAMES_LIMIT = 64 << 20 };

struct reading {
    struct arena *arena;
    int fd;
    struct link_input *input;
};

struct member_header {
    char name[16], date[12], user[6], group[6], mode[8], size[10], end[2];
};

static bool starts_with(const struct reading *reading, uint64_t start, const char *magic) {
    char head[MAGIC_SIZE];
    size_t got;
    return read_at(reading->fd, head, strlen(magic), start, &got) && got == strlen(magic) &&
           !memcmp(head, magic, got);
}

static void read_object(const struct reading *reading, uint64_t start) {
    struct link_input *input = reading->input;
    if (starts_with(reading, start, "\177ELF")) {
        struct arena passing = {.on_exhaustion = reading->arena->on_exhaustion};
        struct bytes names = elf_section_names(&passing, reading->fd, start);
        /* clang keeps the names of symbols in the same table, which can only cost a hit. */
        input->is_for_lto |=
            bytes_contain(names, ".gnu.lto_") || bytes_contain(names, ".gnu.offload_lto_");
        input->may_lead_on |= bytes_contain(names, ".deplibs");
        input->has_debug_link |=
            (bytes_contain(names, ".gnu_debuglink") || bytes_contain(names, ".gnu_debugaltlink")) &&
            !bytes_contain(names, ".dynsym");
        arena_release(&passing);
    } else if (starts_with(reading, start, "BC\xc0\xde") ||
               starts_with(reading, start, "\xde\xc0\x17\x0b")) {
        input->is_for_lto = true;
    } else {
        macho_linker_options(reading->arena, reading->fd, start, &input->words);
    }
}

static uint64_t number_in(const char *field, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size && isdigit((unsigned char)field[i]); i++)
        number = number * 10 + (uint64_t)(field[i] - '0');
    return number;
}

/* Each name ends with a slash and a line break. */
static bool read_member_names(const struct reading *reading, uint64_t start, uint64_t size) {
    char *text = size < NAMES_LIMIT ? arena_alloc(reading->arena, size + 1) : NULL;
    size_t got;
    if (!text || !read_at(reading->fd, text, size, start, &got))
        return false;
    struct strvec lines = strvec_split(reading->arena, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i])
            strvec_push(reading->arena, &reading->input->members,
                        arena_copy(reading->arena, lines.items[i],
                                   strlen(lines.items[i]) - has_suffix(lines.items[i], "/")));
    return true;
}

/* A thin archive holds only its tables, and a BSD one puts a long name before the content. */
static bool read_archive(const struct reading *reading, uint64_t at, bool is_thin) {
    struct member_header header;
    size_t got;
    for (at += MAGIC_SIZE; read_at(reading->fd, &header, sizeof header, at, &got);) {
        if (got < sizeof header || memcmp(header.end, "`\n", sizeof header.end) != 0)
            return true;
        uint64_t size = number_in(header.size, sizeof header.size);
        bool is_table = *header.name == '/' && !isdigit((unsigned char)header.name[1]);
        const char *slash = memchr(header.name, '/', sizeof header.name);
        at += sizeof header;
        if (is_thin && !memcmp(header.name, "//", 2) && !read_member_names(reading, at, size))
            return false;
        if (is_thin && slash && slash > header.name)
            strvec_push(reading->arena, &reading->input->members,
                        arena_copy(reading->arena, header.name, (size_t)(slash - header.name)));
        if (!is_thin && !is_table)
            read_object(reading, at + (memcmp(header.name, "#1/", 3) != 0
                                           ? 0
                                           : number_in(header.name + 3, sizeof header.name - 3)));
        at += is_thin && !is_table ? 0 : size + size % 2;
    }
    return false;
}

static bool read_binary(const struct reading *reading) {
    uint64_t starts[MACHO_MOST_SLICES];
    for (size_t i = 0, count = macho_slices(reading->fd, starts); i < count; i++) {
        bool is_thin = starts_with(reading, starts[i], "!<thin>\n");
        if (!is_thin && !starts_with(reading, starts[i], "!<arch>\n"))
            read_object(reading, starts[i]);
        else if (!read_archive(reading, starts[i], is_thin))
            return false;
    }
    struct link_input *input = reading->input;
    elf_libraries(reading->arena, reading->fd, &input->needed, &input->run_paths);
    macho_libraries(reading->arena, reading->fd, &input->needed, &input->run_paths);
    return true;
}

/* A word, a quoted name or one mark. NULL at the end. */
static const char *next_token(struct arena *arena, const char **cursor) {
    const char *at = *cursor;
    while (*(at += strspn(at, " \t\r\n\f\v,;")) == '#' || after_prefix(at, "/*")) {
        const char *mark = *at == '#' ? "\n" : "*/", *end = strstr(at + strlen(mark), mark);
        at = end ? end + strlen(mark) : "";
    }
    bool is_quoted = *at == '"';
    size_t length = strcspn(at += is_quoted, is_quoted ? "\"" : " \t\r\n\f\v,;(){}\"");
    length += !length && !is_quoted && *at;
    *cursor = at + length + (is_quoted && at[length]);
    return length || is_quoted ? arena_copy(arena, at, length) : NULL;
}

static void read_script(struct arena *arena, const char *text, struct link_input *input) {
    struct strvec *list = NULL;
    size_t depth = 0;
    for (const char *token, *before = ""; (token = next_token(arena, &text)); before = token) {
        bool opens = !strcmp(token, "(");
        if (opens && !depth) {
            list = matches_any(before, "INPUT GROUP STARTUP LIB") ? &input->named
                   : !strcmp(before, "SEARCH_DIR")                ? &input->folders
                                                                  : NULL;
            input->has_output |= matches_any(before, "OUTPUT MAP");
            depth = list != NULL;
        } else if (depth && (opens || !strcmp(token, ")"))) {
            depth = opens ? depth + 1 : depth - 1;
        } else if (depth ? strcmp(token, "AS_NEEDED") != 0 : !strcmp(before, "INCLUDE")) {
            strvec_push(arena, depth ? list : &input->named, token);
        }
        /* GNU ld opens a file that a section's rule names. */
        input->may_lead_on |= !strcmp(token, "SECTIONS");
    }
}

/* In each version of the format, the libraries that it passes on are the only values that look like
 * paths, besides its own name and its run paths. */
static void read_stub(struct arena *arena, const char *text, struct link_input *input) {
    for (const char *at = text + 1; (at = strpbrk(at, "/@")); at++) {
        if (!strchr(" [,'\"", at[-1]))
            continue;
        const char *end = strchr("'\"", at[-1]) ? strchr(at, at[-1]) : strpbrk(at, ",]\r\n");
        const char *key = at - 1;
        if (!end)
            break;
        while (key > text && strchr(" '\"", *key))
            key--;
        size_t length = (size_t)(end - at), own = strlen("install-name:");
        while (at[length - 1] == ' ')
            length--;
        if ((size_t)(key + 1 - text) < own || memcmp(key + 1 - own, "install-name:", own) != 0)
            strvec_push(arena, &input->needed, arena_copy(arena, at, length));
        at = end;
    }
    input->may_lead_on |= strstr(text, "rpaths") != NULL;
}

static bool leads_nowhere(const struct link_input *input) {
    return !(input->members.count + input->needed.count + input->words.count) &&
           !input->is_for_lto && !input->has_debug_link && !input->may_lead_on;
}

bool link_input_read(struct inference *inference, const char *path, bool is_macho,
                     struct link_input *input) {
    struct memo *memo = &inference->step->store->memo;
    struct stat status;
    struct reading reading = {inference->arena, open_regular(AT_FDCWD, path, &status), input};
    char head[64] = "";
    size_t got = 0;
    bool done = reading.fd >= 0 && read_at(reading.fd, head, sizeof head, 0, &got);
    bool is_archive = !memcmp(head, "!<", 2), is_plain;
    *input = (struct link_input){0};
    if (done && (is_archive || memchr(head, '\0', got))) {
        /* An archive can have thousands of members. */
        uint64_t version = is_archive ? version_of(memo, path) : 0;
        struct bytes key = VARIABLE_BYTES(version);
        if (!version || !memo_get(memo, MEMO_PLAIN_ARCHIVE, key, &is_plain, sizeof is_plain)) {
            is_plain = (done = read_binary(&reading)) && leads_nowhere(input);
            if (is_plain && version && version == version_of(memo, path))
                memo_put(memo, MEMO_PLAIN_ARCHIVE, key, &is_plain, sizeof is_plain);
        }
    } else if (done && got && (!is_macho || strchr("-{", *head))) {
        struct bytes text;
        if ((done = inference_text(inference, inference->arena, path, &text)))
            (is_macho ? read_stub : read_script)(inference->arena, text.data, input);
    }
    close_fd(&reading.fd);
    return done;
}
