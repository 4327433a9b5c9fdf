#include "wrapper/cli/bazel/server.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"

#include <stdlib.h>
#include <unistd.h>

enum { SIZE_LIMIT = 4 << 20, MOST_ANCESTORS = 8 };

const char *server_output_base(struct arena *arena) {
    long process = getppid();
    for (int i = 0; i < MOST_ANCESTORS; i++) {
        struct bytes words, status;
        if (!read_file(arena, arena_format(arena, "/proc/%ld/cmdline", process), SIZE_LIMIT,
                       &words) ||
            !read_file(arena, arena_format(arena, "/proc/%ld/status", process), SIZE_LIMIT,
                       &status))
            return NULL;
        for (const char *word = words.data; word < words.data + words.size;
             word += strlen(word) + 1)
            if (after_prefix(word, "--output_base="))
                return after_prefix(word, "--output_base=");
        const char *parent = strstr(status.data, "\nPPid:");
        process = parent ? strtol(parent + strlen("\nPPid:"), NULL, 10) : 0;
    }
    return NULL;
}

struct strvec server_default_toolchains(struct arena *arena, const char *folder) {
    const char *external = path_join(arena, folder, "external");
    struct strvec names = {0};
    read_folder(arena, external, "*local_config_cc", &names);
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = path_join(arena, external, names.items[i]);
    return names;
}
