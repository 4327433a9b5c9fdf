#include "wrapper/cli/bazel/server.h"

#include "cache/util/files.h"
#include "cache/util/paths.h"
#include "wrapper/step/ancestor.h"

#include <unistd.h>

enum { MOST_ANCESTORS = 8 };

const char *server_output_base(struct arena *arena) {
    struct ancestor process = {.parent = getppid()};
    for (int i = 0; i < MOST_ANCESTORS && ancestor_read(process.parent, &process); i++) {
        struct strvec words = ancestor_list(arena, process.pid, "cmdline");
        for (size_t j = 0; j < words.count; j++)
            if (after_prefix(words.items[j], "--output_base="))
                return after_prefix(words.items[j], "--output_base=");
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
