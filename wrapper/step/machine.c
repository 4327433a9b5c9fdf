#include "wrapper/step/machine.h"

#include "cache/util/os.h"
#include "wrapper/compiler/key_fields.h"
#include "wrapper/process/process.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static void add_word(struct arena *arena, struct strvec *words, const char *name,
                     struct bytes value) {
    strvec_push(arena, words, field_for_content(arena, name, digest_of(value, 0)));
}

struct strvec machine_host(struct arena *arena) {
    struct utsname names = {0};
    struct strvec words = {0};
    uname(&names);
    add_word(arena, &words, "the host's name", bytes_of(names.nodename));
    add_word(arena, &words, "the machine's type", bytes_of(names.machine));
    add_word(arena, &words, "what uname says", VARIABLE_BYTES(names));
    return words;
}

struct strvec machine_user(struct arena *arena) {
    struct strvec words = {0};
    int room = getgroups(0, NULL);
    gid_t *groups = ARENA_NEW(arena, gid_t, room > 0 ? (size_t)room : 1);
    int count = room > 0 ? getgroups(room, groups) : 0;
    const uint64_t ids[] = {getuid(), geteuid(), getgid(), getegid()};
    add_word(arena, &words, "the user or group", VARIABLE_BYTES(ids));
    add_word(arena, &words, "the list of the user's groups",
             (struct bytes){(const char *)groups, count > 0 ? (size_t)count * sizeof *groups : 0});
    return words;
}

struct strvec machine_limits(struct arena *arena) {
    struct strvec words = {0};
    struct rlimit limits[RLIM_NLIMITS] = {{0}};
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &limits[resource]);
    add_word(arena, &words, "a limit of ulimit", VARIABLE_BYTES(limits));
    add_word(arena, &words, "the priority",
             bytes_of(arena_format(arena, "%d", getpriority(PRIO_PROCESS, 0))));
    add_word(arena, &words, "the size of memory",
             bytes_of(arena_format(arena, "%ld", sysconf(_SC_PHYS_PAGES))));
    return words;
}

struct strvec machine_cores(struct arena *arena) {
    struct strvec words = {0};
    struct buffer cores = {.arena = arena};
    buffer_add_text(&cores, arena_format(arena, "%ld %ld %u", sysconf(_SC_NPROCESSORS_CONF),
                                         sysconf(_SC_NPROCESSORS_ONLN), os_count_cores()));
    process_describe_affinity(&cores);
    add_word(arena, &words, "the number or choice of processors", buffer_bytes(&cores));
    return words;
}
