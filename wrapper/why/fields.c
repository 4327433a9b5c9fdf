/* Says how two lists of key fields differ: in a flag, a variable, the compiler or a source. */
#include "wrapper/why/comparison.h"

#include "cache/util/table.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/step/sealed.h"
#include "wrapper/why/tie_text.h"

enum { HEX_SIZE = 2 * DIGEST_SIZE, MOST_NAMES = 6, MOST_FIELDS = 32 };

const char *flag_without_value(struct arena *arena, const char *word) {
    return arena_copy(arena, word, strcspn(word, "= "));
}

const char *with_real_names(const struct step *step, const char *text) {
    if (!step->fixed)
        return text;
    struct bytes real = fixed_names_remove(step->arena, step->fixed, bytes_of(text), false);
    return arena_copy(step->arena, real.data, real.size);
}

static char kind_of(const char *field) {
    return (char)(*field == *FIELD_ROOTED_FLAG ? *FIELD_FLAG : *field);
}

/* The fields of `these` that `those` lacks. */
static struct strvec only_in(struct arena *arena, struct strvec these, struct strvec those) {
    struct table known = {0};
    struct strvec result = {0};
    for (size_t i = 0; i < those.count; i++)
        table_put(arena, &known, bytes_of(those.items[i]), arena);
    for (size_t i = 0; i < these.count; i++)
        if (*these.items[i] && !table_get(&known, bytes_of(these.items[i])))
            strvec_push(arena, &result, these.items[i]);
    return result;
}

static struct strvec of_kind(struct arena *arena, struct strvec fields, const char *kind) {
    struct strvec result = {0};
    for (size_t i = 0; i < fields.count; i++)
        if (kind_of(fields.items[i]) == *kind)
            strvec_push(arena, &result, fields.items[i]);
    return result;
}

/* What the field is about: a flag as it was typed, or a name. Never a variable's value. */
static const char *name_in(struct arena *arena, const char *field, struct strvec roots) {
    const char *text = field + 1, *root = strstr(text, "<root ");
    if (*field == *FIELD_VARIABLE)
        return arena_copy(arena, text, strcspn(text, "="));
    if (*field == *FIELD_CONTENT && strlen(text) > HEX_SIZE)
        return text + HEX_SIZE;
    if (*field != *FIELD_ROOTED_FLAG || !root)
        return text;
    const char *letter = root + strlen("<root ");
    size_t index = (size_t)(*letter - 'A');
    return index < roots.count && *letter && letter[1] == '>'
               ? arena_format(arena, "%.*s%s%s", (int)(root - text), text, roots.items[index],
                              letter + 2)
               : text;
}

static void compare_variables(struct comparison *comparison, struct strvec gone,
                              struct strvec added) {
    struct arena *arena = comparison->step->arena;
    struct strvec names = {0};
    struct table seen = {0};
    for (size_t i = 0; i < gone.count + added.count; i++) {
        const char *field = i < gone.count ? gone.items[i] : added.items[i - gone.count];
        const char *name = name_in(arena, field, (struct strvec){0});
        if (!table_get(&seen, bytes_of(name)))
            strvec_push(arena, &names, name);
        table_put(arena, &seen, bytes_of(name), arena);
    }
    if (!names.count)
        return;
    strvec_sort(&names);
    struct buffer list = {.arena = arena};
    for (size_t i = 0; i < names.count && i < MOST_NAMES; i++)
        buffer_format(&list, "%s%s",
                      !i                    ? ""
                      : i + 1 < names.count ? ", "
                                            : " and ",
                      names.items[i]);
    if (names.count > MOST_NAMES)
        buffer_format(&list, " and %zu more", names.count - MOST_NAMES);
    const char *subject = buffer_text(&list);
    const char *verb = !gone.count       ? (names.count > 1 ? "are new" : "is new")
                       : !added.count    ? (names.count > 1 ? "are gone" : "is gone")
                       : names.count > 1 ? "differ"
                                         : "changed";
    comparison_add(
        comparison, WEIGHT_OF_FILE,
        (struct difference){{CAUSE_VARIABLE, subject},
                            .text = arena_format(arena, "the variable%s %s %s",
                                                 names.count > 1 ? "s" : "", subject, verb)});
}

/* Such as -O2 and -O3, or -std=c11 and -std=c17. */
static bool are_alternatives(char kind, const char *old, const char *name) {
    if (kind != *FIELD_FLAG)
        return kind == *FIELD_COMPILER || !strcmp(old, name) ||
               (kind == *FIELD_OTHER && !strncmp(old, name, strlen("the d")));
    if (*name != '-' || *old != '-')
        return *name != '-' && *old != '-';
    if (matches_any(name, "-Wl,* -Wa,* -Wp,*") && strchr(name + strlen("-Wl,"), ','))
        return !strncmp(old, name, (size_t)(strrchr(name, ',') + 1 - name));
    size_t length = name[1] && strchr("OgILlBFo", name[1]) ? 2 : strcspn(name, "= ");
    return !strncmp(old, name, length) && (length == 2 || strchr("= ", old[length]));
}

/* The key has only the last name of an input. */
static const struct argument *input_called(const struct step *step, const char *name) {
    const struct argument *found = NULL;
    FOR_ARGUMENTS (argument, &step->command) {
        if (argument->option->role != ROLE_INPUT || strcmp(path_name(argument->value), name) != 0)
            continue;
        if (found)
            return NULL;
        found = argument;
    }
    return found;
}

static void add_content(struct comparison *comparison, const char *old, const char *now) {
    const struct step *step = comparison->step;
    const char *name = now ? now : old;
    const struct argument *input = input_called(step, name);
    /* An input that is added or removed is told as an argument. */
    if (!now || (!old && input))
        return;
    const char *path = input ? input->value : name;
    bool is_source = (input && input->language) || !strcmp(name, "standard input") ||
                     !strcmp(name, "the preprocessed text");
    const char *verb = !old ? " is new" : comparison->is_own ? " changed" : " differs";
    comparison_add(
        comparison, WEIGHT_OF_FILE,
        (struct difference){{is_source ? CAUSE_SOURCE : CAUSE_FILE, is_source ? "" : path},
                            arena_concat(step->arena, path, verb),
                            .culprit = is_source ? NULL : path});
}

/* What is left of `one` without the start and the end that it shares with `other`. */
static struct bytes own_part(const char *one, const char *other) {
    size_t start = 0, end = strlen(one), other_end = strlen(other);
    while (one[start] && one[start] == other[start])
        start++;
    while (end > start && other_end > start && one[end - 1] == other[other_end - 1])
        end--, other_end--;
    return (struct bytes){one + start, end - start};
}

static bool same_own_parts(const char *a, const char *b, const char *c, const char *d) {
    struct bytes first = own_part(a, b), second = own_part(c, d);
    return first.size == second.size && !memcmp(first.data, second.data, first.size);
}

/* Whether the two words differ just as the folders of the two steps do. */
static bool differ_by_folder(const struct comparison *comparison, const char *old,
                             const char *now) {
    const char *there = constraints_made_in(&comparison->constraints),
               *here = step_place(comparison->step);
    return *there && strchr(old, '/') && strcmp(there, here) != 0 &&
           same_own_parts(old, now, there, here) && same_own_parts(now, old, here, there);
}

static void add_path_word(struct comparison *comparison, const char *text, const char *word) {
    const struct step *step = comparison->step;
    bool is_data = matches_any(word, "-D* *-rpath*");
    struct tie tie = tie_of_opaque_step(step);
    if (is_data || !tie.cause)
        tie = (struct tie){.cause = is_data ? TIE_RUN_TIME_PATH : TIE_PATH_AS_TYPED,
                           .subject = arena_copy(step->arena, word, strcspn(word, "=/"))};
    tie.target = TIED_TO_FOLDER;
    for (size_t i = 0; !is_data && i < comparison->count; i++)
        if (comparison->differences[i].cause.kind == CAUSE_FOLDER)
            return;
    text =
        arena_format(step->arena, "%s, and the folder counts, since %s", text, tie_text(step, tie));
    comparison_add(comparison, WEIGHT_OF_CONSTRAINT,
                   (struct difference){{CAUSE_FOLDER, tie_summary(step, tie)},
                                       text,
                                       .remedy = tie_remedy(step, tie)});
}

static bool may_be_copies(const char *compiler, const char *other) {
    return !strcmp(path_name(compiler), path_name(other)) && !is_system_path(compiler) &&
           !is_system_path(other);
}

static void add_field(struct comparison *comparison, char kind, const char *old, const char *now) {
    struct arena *arena = comparison->step->arena;
    if (kind == *FIELD_CONTENT) {
        add_content(comparison, old, now);
        return;
    }
    const char *name = now ? now : old, *first = old ? old : now;
    const char *noun = kind == *FIELD_COMPILER ? "the compiler "
                       : kind == *FIELD_OTHER  ? ""
                       : *first == '-'         ? "the flag "
                                               : "the argument ";
    struct cause cause = {kind == *FIELD_COMPILER ? CAUSE_COMPILER : CAUSE_FLAG, name};
    if (kind == *FIELD_FLAG)
        cause.subject = after_prefix(name, "-o") ? "-o"
                        : *name == '-'           ? flag_without_value(arena, name)
                                                 : "";
    const char *text = old && now
                           ? arena_format(arena, "%s%s became %s", noun, old, now)
                           : arena_format(arena, "%s%s is %s", noun, name, now ? "new" : "gone");
    const char *remedy = kind == *FIELD_COMPILER && old && now && may_be_copies(old, now)
                             ? "if they are copies of one toolchain, set relocate = on and list "
                               "its folder in relocate_folders"
                             : NULL;
    if (kind == *FIELD_FLAG && old && now && differ_by_folder(comparison, old, now))
        add_path_word(comparison, text, now);
    else
        comparison_add(comparison, WEIGHT_OF_COMMAND,
                       (struct difference){cause, .text = text, .remedy = remedy});
}

static void compare_kind(struct comparison *comparison, const char *kind, struct strvec gone,
                         struct strvec added) {
    struct arena *arena = comparison->step->arena;
    gone = of_kind(arena, gone, kind);
    added = of_kind(arena, added, kind);
    for (size_t i = 0; i < gone.count; i++)
        gone.items[i] = with_real_names(
            comparison->step, name_in(arena, gone.items[i], comparison->constraints.roots));
    for (size_t i = 0; i < added.count && i < MOST_FIELDS; i++) {
        const char *name = with_real_names(comparison->step,
                                           name_in(arena, added.items[i], comparison->step->roots)),
                   *old = NULL;
        for (size_t j = 0; !old && j < gone.count; j++)
            if (gone.items[j] && (are_alternatives(*kind, gone.items[j], name) ||
                                  differ_by_folder(comparison, gone.items[j], name))) {
                old = gone.items[j];
                gone.items[j] = NULL;
            }
        /* The same word has another field once the folders around it give it another root. */
        if (!old || *kind == *FIELD_CONTENT || strcmp(old, name) != 0)
            add_field(comparison, *kind, old, name);
    }
    for (size_t i = 0; i < gone.count && i < MOST_FIELDS; i++)
        if (gone.items[i])
            add_field(comparison, *kind, gone.items[i], NULL);
}

void compare_fields(struct comparison *comparison, struct strvec before, struct strvec now) {
    struct arena *arena = comparison->step->arena;
    struct strvec added = only_in(arena, now, before), gone = only_in(arena, before, now);
    for (size_t i = 0; i < gone.count; i++)
        gone.items[i] = shown_field(gone.items[i]);
    size_t count = comparison->count;
    FOR_STRINGS (kind, STRINGS(FIELD_COMPILER, FIELD_FLAG))
        compare_kind(comparison, kind, gone, added);
    compare_variables(comparison, of_kind(arena, gone, FIELD_VARIABLE),
                      of_kind(arena, added, FIELD_VARIABLE));
    compare_kind(comparison, FIELD_CONTENT, gone, added);
    /* In a key, these follow from the others, if there are any. */
    if (count == comparison->count || !strvec_has(now, FIELD_KEY_VERSION))
        compare_kind(comparison, FIELD_OTHER, gone, added);
    if (count == comparison->count && !strvec_equal(before, now))
        comparison_add(comparison, WEIGHT_OF_COMMAND,
                       (struct difference){{CAUSE_FLAG, ""},
                                           .text = "the order or number of the arguments changed"});
}

/* The key of a step with an unknown flag has its words as typed, and so cannot be set against one
 * that has them parsed. This gives the former in the latter's form, as far as they compare. */
static struct strvec parsed_fields(const struct step *step, struct strvec fields,
                                   struct strvec roots, bool is_as_typed) {
    struct arena *arena = step->arena;
    struct strvec words = {0}, result = {0};
    for (size_t i = 0; i < fields.count; i++) {
        const char *field = fields.items[i];
        if (kind_of(field) == *FIELD_FLAG)
            strvec_push(arena, &words, name_in(arena, field, roots));
        else if (*field != *FIELD_OTHER)
            strvec_push(arena, &result, field);
    }
    struct command command = is_as_typed ? step_parse(step, words) : (struct command){0};
    if (is_as_typed)
        words = (struct strvec){0};
    for (size_t i = 0; i < command.count; i++)
        strvec_push(arena, &words,
                    option_spell(arena, command.arguments[i].option, command.arguments[i].value));
    for (size_t i = 0; i < words.count; i++)
        if (!matches_any(words.items[i], "-o* -MF* -MT* -MQ* -frandom-seed*"))
            strvec_push(arena, &result, arena_concat(arena, FIELD_FLAG, words.items[i]));
    strvec_sort(&result);
    return result;
}

static bool differ_only_in_paths(struct strvec before, struct strvec now) {
    if (before.count != now.count)
        return false;
    for (size_t i = 0; i < now.count; i++)
        if (strcmp(before.items[i], now.items[i]) != 0 &&
            (*now.items[i] != *FIELD_FLAG || !strchr(now.items[i], '/') ||
             !strchr(before.items[i], '/')))
            return false;
    return true;
}

/* One step ran at fixed names and the other did not, so every path in their keys differs. */
static void add_naming(struct comparison *comparison) {
    const struct step *step = comparison->step;
    const char *text =
        !step->settings->of[SETTING_RELOCATE].number && !step->fixed
            ? "the cached result was made with relocate = on, and now that is off"
        : step->fixed ? "the cached result was made at real paths, and this step runs at the fixed "
                        "names of relocate = on"
                      : "the cached result was made at the fixed names of relocate = on, and this "
                        "step runs at real paths";
    comparison_add(comparison, WEIGHT_OF_COMMAND,
                   (struct difference){{CAUSE_FLAG, "relocate"}, .text = text});
}

void compare_keys(struct comparison *comparison, struct strvec before) {
    const struct step *step = comparison->step;
    struct arena *arena = step->arena;
    struct strvec now = {0};
    strvec_extend(arena, &before, comparison->constraints.defines);
    strvec_extend(arena, &now, step->key_fields);
    strvec_extend(arena, &now, step->defines);
    bool was_as_typed = strvec_has(before, FIELD_AS_TYPED),
         is_as_typed = strvec_has(now, FIELD_AS_TYPED);
    struct tie tie = tie_of_opaque_step(step);
    if (!count_containing(before, FIXED_MARK) != !count_containing(now, FIXED_MARK)) {
        add_naming(comparison);
        return;
    }
    if (was_as_typed != is_as_typed) {
        before = parsed_fields(step, before, comparison->constraints.roots, was_as_typed);
        now = parsed_fields(step, now, step->roots, is_as_typed);
        if (strvec_equal(before, now))
            comparison_add(comparison, WEIGHT_OF_COMMAND,
                           (struct difference){{CAUSE_FLAG, ""},
                                               .text = "the flags that ccshim knows, or has been "
                                                       "told are harmless, are not as they were"});
    }
    compare_fields(comparison, before, now);
    /* The sources may be in another checkout, while the working directory is the same. */
    if (!was_as_typed || !tie.cause || comparison->is_own || !comparison->count ||
        comparison->differences->cause.kind == CAUSE_FOLDER || !differ_only_in_paths(before, now))
        return;
    struct difference *first = comparison->differences;
    tie.target = TIED_TO_FOLDER;
    *first =
        (struct difference){{CAUSE_FOLDER, tie_summary(step, tie)},
                            arena_format(arena, "%s, and paths are compared as typed, since %s",
                                         first->text, tie_text(step, tie)),
                            .remedy = tie_remedy(step, tie)};
    comparison->count = 1;
    comparison->distance = WEIGHT_OF_CONSTRAINT;
}
