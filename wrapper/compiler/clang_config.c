/* A configuration file is a response file with comments, whose paths start at its own folder. */
#include "wrapper/compiler/flag_files.h"

#include "cache/util/paths.h"
#include "wrapper/args/response.h"

enum { MOST_FILES = 64 };

struct config_reader {
    struct flag_files *files;
    bool links;
    unsigned file_count;
};

/* Takes one line, with those that continue it. */
static struct bytes take_line(struct arena *arena, const char **text) {
    struct buffer line = {.arena = arena};
    const char *at = *text;
    while (*at && *at != '\n') {
        const char *rest = after_prefix(at, "\\\n");
        rest = rest ? rest : after_prefix(at, "\\\r\n");
        size_t size = *at == '\\' && at[1] ? 2 : 1;
        if (!rest)
            buffer_add(&line, at, size);
        at = rest ? rest : at + size;
    }
    *text = at;
    return bytes_of(buffer_text(&line));
}

static bool split(struct arena *arena, const char *text, struct strvec *words) {
    const char *after_mark = after_prefix(text, "\xef\xbb\xbf");
    for (text = after_mark ? after_mark : text; *(text += strspn(text, " \t\r\n"));) {
        if (*text == '#')
            text += strcspn(text, "\n");
        else if (!response_split(arena, take_line(arena, &text), words))
            return false;
    }
    return true;
}

static const char *with_folder(struct flag_files *files, const char *word, const char *folder) {
    static const char token[] = "<CFGDIR>";
    struct buffer result = {.arena = files->arena};
    for (const char *at; (at = strstr(word, token)); word = at + strlen(token)) {
        buffer_add(&result, word, (size_t)(at - word));
        buffer_add_text(&result, folder);
        if (at[strlen(token)] && at[strlen(token)] != '/')
            buffer_add_char(&result, '/');
        files->names_own_folder = true;
    }
    buffer_add_text(&result, word);
    return buffer_text(&result);
}

static void read_config(struct config_reader *reader, const char *name) {
    struct flag_files *files = reader->files;
    struct arena *arena = files->arena;
    struct strvec words = {0};
    const char *path = NULL;
    const char *text =
        ++reader->file_count <= MOST_FILES ? files->read(files->context, name, &path) : NULL;
    if (!text || !split(arena, text, &words)) {
        files->is_unreadable = true;
        return;
    }
    const char *beside = path_parent(arena, strchr(name, '/') ? name : path);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = with_folder(files, words.items[i], path_parent(arena, path));
        const char *other = after_prefix(word, "--config=");
        if (*word == '@')
            read_config(reader, path_join(arena, beside, word + 1));
        else if (other)
            read_config(reader, strchr(other, '/') ? path_join(arena, beside, other) : other);
        else if (*word != '$' || (word[1] && reader->links))
            strvec_push(arena, &files->words, word + (*word == '$'));
    }
}

void clang_config_read(struct flag_files *files, const char *name, bool links) {
    read_config(&(struct config_reader){files, links, 0}, name);
}
