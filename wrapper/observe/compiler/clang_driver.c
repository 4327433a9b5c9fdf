/* What clang's driver looks at by itself, and never reports when it is absent: configuration files,
 * an installation of GCC, the C++ library, and on a Mac the chosen Xcode and SDK. */
#include "wrapper/observe/compiler/toolchain.h"

#include <stdlib.h>

struct driver {
    struct inference *inference;
    struct arena *arena;
    const struct toolchain *toolchain;
    struct strvec folders; /* That it lies in: as it was called, and really. */
    struct strvec triples; /* Each way to spell its targets. */
    const char *sysroot;   /* "" if there is none. */
};

static void add(struct arena *arena, struct strvec *list, const char *text) {
    if (text && *text && !strvec_has(*list, text))
        strvec_push(arena, list, text);
}

static mode_t seek(const struct driver *driver, const char *start, const char *rest) {
    return inference_ask(driver->inference, arena_concat(driver->arena, start, rest), ASK_STAT);
}

/* With the system's version, with its first number alone, and without it. */
static void add_triple(struct driver *driver, const char *triple) {
    struct arena *arena = driver->arena;
    size_t length = strlen(triple);
    while (length && strchr("0123456789.", triple[length - 1]))
        length--;
    add(arena, &driver->triples, triple);
    add(arena, &driver->triples, arena_copy(arena, triple, length + strcspn(triple + length, ".")));
    add(arena, &driver->triples, arena_copy(arena, triple, length));
}

static void find_triples(struct driver *driver) {
    const struct step *step = driver->inference->step;
    struct strvec passed = toolchain_values(driver->arena, driver->toolchain, "-triple");
    const char *name = path_name(step->compiler.name);
    add_triple(driver, driver->toolchain->target);
    for (size_t i = 0; i < passed.count; i++)
        add_triple(driver, passed.items[i]);
    FOR_ARGUMENTS (argument, &step->command)
        if (matches_any(argument->option->name, "-target --target="))
            add_triple(driver, argument->value);
    for (const char *dash = name; (dash = strchr(dash + 1, '-'));)
        add(driver->arena, &driver->triples,
            arena_copy(driver->arena, name, (size_t)(dash - name)));
}

static void seek_configuration(const struct driver *driver) {
    struct arena *arena = driver->arena;
    const struct step *step = driver->inference->step;
    const char *called = path_name(step->compiler.name);
    struct strvec folders = {0}, names = {0}, modes = WORDS(arena, "clang", "clang++", "clang-cpp");
    strvec_extend(arena, &folders, driver->folders);
    FOR_STRINGS (kind, STRINGS("System configuration file directory: ",
                               "User configuration file directory: "))
        add(arena, &folders, toolchain_says(driver->toolchain->lines, kind));
    for (const char *at = called; at; at = strchr(at + 1, '-'))
        add(arena, &modes, at + (*at == '-'));
    strvec_extend(arena, &names, modes);
    for (size_t i = 0; i < driver->triples.count; i++) {
        add(arena, &names, driver->triples.items[i]);
        for (size_t j = 0; j < modes.count; j++)
            add(arena, &names,
                arena_format(arena, "%s-%s", driver->triples.items[i], modes.items[j]));
    }
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = arena_concat(arena, names.items[i], ".cfg");
    FOR_ARGUMENTS (argument, &step->command)
        if ((argument->option->traits & TRAIT_FLAG_FILE) && !strchr(argument->value, '/'))
            ADD_WORDS(arena, &names, argument->value, arena_concat(arena, argument->value, ".cfg"));
    for (size_t i = 0; i < folders.count; i++)
        for (size_t j = 0; j < names.count; j++)
            inference_ask(driver->inference, path_join(arena, folders.items[i], names.items[j]),
                          ASK_CAN_READ);
}

/* The newest version that has its start-up code is chosen. */
static void seek_versions(const struct driver *driver, const char *folder) {
    struct strvec versions = {0};
    if (S_ISDIR(inference_ask(driver->inference, folder, ASK_READ)))
        read_folder(driver->arena, folder, "0* 1* 2* 3* 4* 5* 6* 7* 8* 9*", &versions);
    for (size_t i = 0; i < versions.count; i++)
        seek(driver, path_join(driver->arena, folder, versions.items[i]), "/crtbegin.o");
}

/* clang knows dozens of names for each machine, so every folder there counts. */
static void seek_machines(const struct driver *driver, const char *folder) {
    struct strvec names = {0};
    if (S_ISDIR(inference_ask(driver->inference, folder, ASK_READ)))
        read_folder(driver->arena, folder, "*-*", &names);
    for (size_t i = 0; i < names.count; i++)
        seek_versions(driver, path_join(driver->arena, folder, names.items[i]));
}

static void seek_gcc(const struct driver *driver) {
    struct arena *arena = driver->arena;
    struct strvec prefixes = WORDS(arena, arena_concat(arena, driver->sysroot, "/usr"));
    const char *chosen = toolchain_says(driver->toolchain->lines, "Selected GCC installation: ");
    add(arena, &prefixes, driver->sysroot);
    for (size_t i = 0; i < driver->folders.count; i++)
        add(arena, &prefixes, arena_concat(arena, driver->folders.items[i], "/.."));
    FOR_ARGUMENTS (argument, &driver->inference->step->command)
        if (matches_any(argument->option->name, "*-gcc-toolchain* -B"))
            add(arena, &prefixes, argument->value);
    for (size_t i = 0; i < prefixes.count; i++)
        FOR_STRINGS (lib, STRINGS("lib", "lib64", "lib32", "libx32"))
            FOR_STRINGS (name, STRINGS("gcc", "gcc-cross"))
                seek_machines(driver,
                              arena_format(arena, "%s/%s/%s", prefixes.items[i], lib, name));
    /* Where Red Hat and Gentoo keep theirs. */
    FOR_STRINGS (folder, STRINGS("/opt/rh", "/etc/env.d/gcc"))
        inference_ask(driver->inference, arena_concat(arena, driver->sysroot, folder), ASK_READ);
    if (!chosen)
        return;
    const char *machine = path_parent(arena, chosen), *version = path_name(chosen);
    const char *triple = path_name(machine);
    seek_versions(driver, machine);
    FOR_STRINGS (variant, STRINGS("32", "64", "x32", "sparcv8plus"))
        seek(driver, chosen, arena_format(arena, "/%s/crtbegin.o", variant));
    seek(driver, chosen, arena_format(arena, "/../../../../%s/include/c++/%s", triple, version));
    seek(driver, chosen, arena_format(arena, "/../../../../include/c++/%s", version));
    seek(driver, chosen, arena_format(arena, "/../../../../include/%s/c++/%s", triple, version));
    seek(driver, chosen, "/include/c++");
}

/* The target, and Debian's name for it. */
static struct strvec names_of_machine(const struct driver *driver) {
    const char *target = driver->toolchain->target, *abi = strrchr(target, '-');
    const char *machine = arena_copy(driver->arena, target, strcspn(target, "-"));
    if (matches_any(machine, "i486 i586 i686 armv* thumb*"))
        machine = *machine == 'i' ? "i386" : "arm";
    return WORDS(driver->arena, target,
                 arena_format(driver->arena, "%s-linux%s", machine, abi ? abi : ""));
}

/* These join the search list only if they exist. */
static void seek_headers(const struct driver *driver, bool is_apple) {
    struct arena *arena = driver->arena;
    struct strvec folders = WORDS(arena, arena_concat(arena, driver->sysroot, "/usr/include"),
                                  arena_concat(arena, driver->sysroot, "/usr/local/include"));
    struct strvec machines = is_apple ? (struct strvec){0} : names_of_machine(driver);
    for (size_t i = 0; i < machines.count; i++)
        seek(driver, driver->sysroot, arena_concat(arena, "/lib/", machines.items[i]));
    for (size_t i = 0; i < driver->folders.count; i++)
        add(arena, &folders, arena_concat(arena, driver->folders.items[i], "/../include"));
    for (size_t i = 0; i < folders.count; i++) {
        seek(driver, folders.items[i], "/c++/v1");
        for (size_t j = 0; j < machines.count; j++) {
            const char *folder = path_join(arena, folders.items[i], machines.items[j]);
            if (seek(driver, folder, ""))
                seek(driver, folder, "/c++/v1");
        }
    }
    /* The lists of functions that a sanitizer is to leave alone. */
    struct strvec resources = toolchain_values(arena, driver->toolchain, "-resource-dir");
    if (count_matching(driver->inference->step->command.expansion.words, "-fsanitize=*"))
        for (size_t i = 0; i < resources.count; i++)
            inference_ask(driver->inference, path_join(arena, resources.items[i], "share"),
                          ASK_READ);
}

/* /usr/bin/clang runs the clang of the Xcode that DEVELOPER_DIR names, or that xcode-select has
 * chosen, or else of a usual place. Unless SDKROOT is set, it gives it the newest SDK there. */
static void seek_xcode(const struct driver *driver) {
    struct inference *inference = driver->inference;
    const char *named = getenv("DEVELOPER_DIR");
    if (named && *named)
        inference_resolve(inference, ".", named, ASK_RUN);
    FOR_STRINGS (path, STRINGS("/var/select/developer_dir", "/var/db/xcode_select_link",
                               "/usr/share/xcode-select/xcode_dir_link",
                               "/Applications/Xcode.app/Contents/Developer",
                               "/Library/Developer/CommandLineTools"))
        if (!(named && *named) && inference_ask(inference, path, ASK_READLINK | ASK_RUN))
            inference_resolve(inference, ".", path, ASK_RUN);
    inference_read(inference, "/usr/share/xcode-select/xcode_dir_path");
    if (getenv("TOOLCHAINS"))
        inference_refuse(inference, "TOOLCHAINS");
    if (*driver->sysroot) {
        inference_resolve(inference, ".", driver->sysroot, ASK_RUN);
        if (has_suffix(path_parent(driver->arena, driver->sysroot), "/SDKs"))
            inference_ask(inference, path_parent(driver->arena, driver->sysroot), ASK_READ);
    }
}

void clang_driver_record(struct inference *inference, const struct toolchain *toolchain) {
    struct arena *arena = inference->arena;
    struct driver driver = {inference, arena, toolchain, .sysroot = ""};
    struct strvec sysroots = toolchain_values(arena, toolchain, "-isysroot");
    bool is_apple = strstr(toolchain->target, "-apple-");
    if (sysroots.count)
        driver.sysroot = sysroots.items[sysroots.count - 1];
    add(arena, &driver.folders, toolchain_says(toolchain->lines, "InstalledDir: "));
    for (size_t i = 0; i < toolchain->command_count; i++)
        if (strvec_has(toolchain->commands[i], "-cc1") ||
            strvec_has(toolchain->commands[i], "-cc1as"))
            add(arena, &driver.folders, path_parent(arena, toolchain->commands[i].items[0]));
    if (!program_has(inference->programs, PROGRAM_SEEKS_XCODE) &&
        *inference->step->compiler.path == '/')
        add(arena, &driver.folders,
            path_parent(arena, file_real_path(arena, inference->step->compiler.path)));
    find_triples(&driver);
    seek_configuration(&driver);
    seek_headers(&driver, is_apple);
    if (program_has(inference->programs, PROGRAM_SEEKS_XCODE))
        seek_xcode(&driver);
    /* Some defaults depend on the distribution. */
    FOR_STRINGS (name, STRINGS("os-release", "lsb-release", "redhat-release", "debian_version"))
        inference_read(inference, path_join(arena, "/etc", name));
    if (!is_apple) {
        seek_gcc(&driver);
        return;
    }
    /* clang passes over an SDKROOT that does not exist. */
    const char *named = getenv("SDKROOT");
    if (named && *named == '/')
        seek(&driver, named, "");
    if (*driver.sysroot && seek(&driver, driver.sysroot, ""))
        inference_read(inference, path_join(arena, driver.sysroot, "SDKSettings.json"));
}
