/* Parses the text of a settings file into entries, with the inih library. A byte-order mark, CRLF,
 * indentation and stray spaces make no difference, and lines may be of any length. `#` and `;`
 * start a comment only at the start of a line, since both occur in flags and paths. */
#pragma once

#include "cache/util/strvec.h"

struct ini_entry {
    const char *section; /* "" before the first header. */
    const char *name, *value;
    int line, section_line;
};

struct ini_file {
    const char *path;
    struct ini_entry *entries;
    size_t count;
};

/* Parses what it can. Each bad line adds a "PATH:LINE: cause" to `problems`. A section that has one
 * is left out, since without that line the rest might mean something else. */
struct ini_file ini_read(struct arena *arena, const char *path, struct bytes text,
                         struct strvec *problems);

/* Each may end in LF, CRLF or CR. */
struct strvec ini_lines(struct arena *arena, const char *text);

/* Whether a word of `value` starts with `#` or `;`, as a comment would in other INI files. */
bool ini_has_comment(const char *value);

/* `text` without the white space around it. */
char *ini_trim(struct arena *arena, const char *text);
