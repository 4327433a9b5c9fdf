#include "wrapper/observe/compiler/messages.h"

#include <stdlib.h>
#include <unistd.h>

static const char *locale_for(const char *category) {
    FOR_STRINGS (name, STRINGS("LC_ALL", category, "LANG")) {
        const char *value = getenv(name);
        if (value && *value)
            return value;
    }
    return "C";
}

/* clang looks there to see whether the terminal has colours. */
static void record_terminal(struct inference *inference) {
    const char *name = getenv("TERM"), *own = getenv("TERMINFO"), *home = getenv("HOME");
    if (!name || !*name || !isatty(STDERR_FILENO))
        return;
    FOR_STRINGS (folder, STRINGS("/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo",
                                 own ? own : "/etc/terminfo",
                                 arena_concat(inference->arena, home ? home : "", "/.terminfo")))
        inference_ask(inference, arena_format(inference->arena, "%s/%c/%s", folder, *name, name),
                      ASK_READ | ASK_VERBATIM);
}

bool messages_record(struct inference *inference, const struct capture *capture, bool succeeded) {
    struct arena *arena = inference->arena;
    const char *locale = locale_for("LC_MESSAGES"), *preferred = getenv("LANGUAGE");
    bool is_plain = matches_any(locale, "C POSIX");
    bool is_gcc = program_has(inference->programs, PROGRAM_READS_SPECS);
    if (!is_gcc && capture->channels[STREAM_ERR].size)
        record_terminal(inference);
    if (!is_gcc || !capture->channels[STREAM_ERR].size ||
        (is_plain && matches_any(locale_for("LC_CTYPE"), "C POSIX")))
        return true;
    /* Whether the locale is installed decides the quotation marks too. */
    inference_ask(inference, "/usr/lib/locale", ASK_READ);
    inference_ask(inference, "/usr/lib/locale/locale-archive", ASK_STAT);
    struct strvec languages =
        strvec_split(arena, preferred && *preferred && !is_plain ? preferred : locale, ':');
    for (size_t i = 0; i < languages.count; i++) {
        const char *language = languages.items[i];
        if (matches_any(language, "C C.* POSIX en en_US*"))
            continue;
        if (!succeeded)
            return refuse(inference->bypass, REASON_FAILURE, NULL);
        FOR_STRINGS (ends, STRINGS("_.@", ".@"))
            inference_ask(inference,
                          arena_format(arena, "/usr/share/locale/%.*s/LC_MESSAGES",
                                       (int)strcspn(language, ends), language),
                          ASK_READ);
    }
    return true;
}
