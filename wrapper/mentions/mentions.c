#include "wrapper/mentions/mentions.h"

#include "cache/util/digest.h"
#include "wrapper/args/words.h"

uint32_t name_hash(struct bytes name, enum name_part part) {
    return (uint32_t)hash_of(name.data, name.size, part);
}

static void add_hash(struct mentions *mentions, uint32_t hash) {
    if (table_get(&mentions->seen, VARIABLE_BYTES(hash)))
        return;
    table_put(mentions->arena, &mentions->seen, VARIABLE_BYTES(hash), mentions->arena);
    *ARENA_PUSH(mentions->arena, mentions->names, mentions->name_count) = hash;
}

void mention_name(struct mentions *mentions, struct bytes name, enum name_part part) {
    if (name.size)
        add_hash(mentions, name_hash(name, part));
    else if (part != NAME_WHOLE)
        mentions->any_variable = true;
}

void mention_names(struct mentions *mentions, const char *names) {
    while (*names) {
        size_t length = strcspn(names, " *");
        mention_name(mentions, (struct bytes){names, length},
                     names[length] == '*' ? NAME_START : NAME_WHOLE);
        names += length + strspn(names + length, " *");
    }
}

void mention_word(struct mentions *mentions, struct bytes word) {
    /* An underscore alone is a variable that shells set, and far more often something else. */
    if (!word.size || (word.size == 1 && *word.data == '_'))
        return;
    if (!isdigit((unsigned char)*word.data))
        mention_name(mentions, word, NAME_WHOLE);
    if (word.data[word.size - 1] == '_')
        mention_name(mentions, word, NAME_START);
    if (*word.data == '_')
        mention_name(mentions, word, NAME_END);
}

struct bytes word_at(const char *text, const char *end) {
    size_t length = 0;
    while (text + length < end && is_word(text[length]))
        length++;
    return (struct bytes){text, length};
}

void mention_words(struct mentions *mentions, struct bytes text) {
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end;) {
        struct bytes word = word_at(at, end);
        if (at == text.data || at[-1] != '/')
            mention_word(mentions, word);
        at += word.size ? word.size : 1;
    }
}

void mention_key(struct mentions *mentions, struct bytes key, bool is_whole) {
    struct bytes word = word_at(key.data, key.data + key.size);
    mention_name(mentions, word,
                 is_whole && word.size && word.size == key.size ? NAME_WHOLE : NAME_START);
}

void mention_obstacle(struct mentions *mentions, struct bytes what) {
    if (!mentions->obstacle)
        mentions->obstacle = arena_copy(mentions->arena, what.data, what.size);
}

bool word_matches(struct bytes word, const char *patterns) {
    char copy[64] = "";
    memcpy(copy, word.data, word.size < sizeof copy ? word.size : sizeof copy - 1);
    return matches_any(copy, patterns);
}

unsigned hidden_inputs_named(struct bytes word, const struct naming *namings) {
    unsigned found = 0;
    for (; namings->words; namings++)
        if (word_matches(word, namings->words))
            found |= 1U << namings->hidden;
    return found;
}

struct bytes mentions_encode(const struct mentions *mentions) {
    struct buffer buffer = {.arena = mentions->arena};
    put_number(&buffer, mentions->any_variable);
    put_number(&buffer, mentions->hidden_inputs);
    put_string(&buffer, mentions->obstacle ? mentions->obstacle : "");
    put_strvec(&buffer, mentions->files);
    put_strvec(&buffer, mentions->programs);
    put_strvec(&buffer, mentions->temporaries);
    put_number(&buffer, mentions->command_count);
    put_strvec(&buffer, mentions->last_command);
    for (size_t i = 0; i < mentions->name_count; i++)
        put_number(&buffer, mentions->names[i]);
    return buffer_bytes(&buffer);
}

struct mentions mentions_decode(struct arena *arena, struct bytes encoded) {
    struct mentions mentions = {.arena = arena};
    if (!encoded.size)
        return mentions;
    struct reader reader = reader_of(encoded);
    mentions.any_variable = get_number(&reader);
    mentions.hidden_inputs = (unsigned)get_number(&reader);
    const char *obstacle = get_string(&reader);
    mentions.obstacle = *obstacle ? obstacle : NULL;
    mentions.files = get_strvec(arena, &reader);
    mentions.programs = get_strvec(arena, &reader);
    mentions.temporaries = get_strvec(arena, &reader);
    mentions.command_count = (size_t)get_number(&reader);
    mentions.last_command = get_strvec(arena, &reader);
    while (!reader.failed && reader_more(&reader))
        add_hash(&mentions, (uint32_t)get_number(&reader));
    mentions.any_variable |= reader.failed;
    return mentions;
}
