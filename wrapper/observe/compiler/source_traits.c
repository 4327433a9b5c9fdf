/* What is worth remembering of a source's text, since finding it takes a look at every token. */
#include "wrapper/observe/compiler/source_text.h"

#include "cache/trace/strip_comments.h"
#include "cache/util/paths.h"

_Static_assert(sizeof(struct source_traits) <= MEMO_VALUE_SIZE, "they fit a slot");

static bool has_phrase(struct bytes text, const char *first, const char *second) {
    for (const char *at = text.data; (at = strstr(at, first)); at++)
        if (after_prefix(source_text_skip(at + strlen(first)), second))
            return true;
    return false;
}

bool source_traits_compare_dates(struct bytes text) {
    return has_phrase(text, "GCC", "dependency") || has_phrase(text, "clang", "dependency");
}

struct source_traits source_traits_of(struct arena *arena, struct bytes whole,
                                      bool has_line_comments) {
    struct source_traits found = {.pieces = pieces_of(arena, whole.data, has_line_comments)};
    char *copy = arena_copy(arena, whole.data, whole.size);
    struct bytes text = {copy, outline_text(copy, whole.size)};
    copy[text.size] = '\0';
    if (bytes_contain(whole, "__has_include") || bytes_contain(whole, "__has_embed"))
        found.traits |= SOURCE_HAS_PROBES;
    if (bytes_contain(text, "system_header"))
        found.traits |= SOURCE_IS_SYSTEM;
    if (bytes_contain(text, "pch_preprocess") || bytes_contain(text, "include_alias") ||
        source_traits_compare_dates(text))
        found.traits |= SOURCE_IS_UNCLEAR;
    if (bytes_contain(text, "linker_option") || bytes_contain(text, ".deplibs") ||
        has_phrase(text, "comment", "(lib") || has_phrase(text, "comment", "( lib"))
        found.traits |= SOURCE_NAMES_LIBRARY;
    return found;
}
