#include "wrapper/remote_exec/input_root.h"

#include "cache/trace/content_sha256.h"
#include "cache/trace/portable_facts.h"
#include "cache/util/paths.h"
#include "wrapper/compiler/elf.h"
#include "wrapper/step/infer.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_LINKS = 40, MOST_LISTED = 4096 };

struct path_entry {
    const char *path, *target;
    mode_t mode; /* 0 if nothing is there. */
    bool is_borrowed, is_filled;
    size_t node; /* Unless it lies inside what is borrowed. */
};

static const struct path_entry top = {.path = "", .mode = S_IFDIR};

/* `folder` is a directory. */
static struct path_entry *enter(struct input_root *root, const struct path_entry *folder,
                                struct bytes name) {
    struct arena *arena = root->step->arena;
    char path[2 * PATH_MAX], target[PATH_MAX] = "";
    size_t length = strlen(folder->path);
    struct stat status;
    if (length + name.size >= PATH_MAX)
        return ARENA_NEW(arena, struct path_entry, 1);
    memcpy(path, folder->path, length);
    path[length] = '/';
    memcpy(path + length + 1, name.data, name.size);
    path[length + 1 + name.size] = '\0';
    struct path_entry *entry = table_get(&root->entries, bytes_of(path));
    if (entry)
        return entry;
    entry = ARENA_NEW(arena, struct path_entry, 1);
    *entry = (struct path_entry){
        arena_string(arena, path), "", lstat(path, &status) == 0 ? status.st_mode : 0,
        .is_borrowed = folder->is_borrowed && strcmp(path, "/dev/shm") != 0};
    table_put(arena, &root->entries, bytes_of(path), entry);
    if (S_ISLNK(entry->mode) && readlink(path, target, sizeof target - 1) > 0)
        entry->target = arena_string(arena, target);
    if (entry->is_borrowed || !(S_ISDIR(entry->mode) || S_ISREG(entry->mode) || *entry->target))
        return entry;
    entry->is_borrowed = S_ISDIR(entry->mode) && strvec_has(root->borrowed, path);
    entry->node = root->node_count;
    root->changes++;
    *ARENA_PUSH(arena, root->nodes, root->node_count) =
        (struct node){entry->is_borrowed     ? NODE_BORROWED
                      : S_ISDIR(entry->mode) ? NODE_FOLDER
                      : *entry->target       ? NODE_LINK
                                             : NODE_FILE,
                      entry->path, entry->target, (entry->mode & 0111) != 0, 0};
    return entry;
}

static const struct path_entry *parent_of(const struct input_root *root,
                                          const struct path_entry *entry) {
    const char *slash = strrchr(entry->path, '/');
    const struct path_entry *parent =
        slash
            ? table_get(&root->entries, (struct bytes){entry->path, (size_t)(slash - entry->path)})
            : NULL;
    return parent ? parent : &top;
}

/* Follows the path as the kernel would, and returns the last entry that it came to. */
static const struct path_entry *walk(struct input_root *root, const struct path_entry *at,
                                     const char *path, int *links_left) {
    at = *path == '/' ? &top : at;
    while (*(path += strspn(path, "/")) && S_ISDIR(at->mode) &&
           !matches_any(at->path, "/proc /sys")) {
        struct bytes name = {path, strcspn(path, "/")};
        path += name.size;
        if (name.size <= 2 && strspn(name.data, ".") == name.size) {
            at = name.size == 2 ? parent_of(root, at) : at;
            continue;
        }
        const struct path_entry *next = enter(root, at, name);
        at = S_ISLNK(next->mode) && --*links_left > 0 ? walk(root, at, next->target, links_left)
                                                      : next;
    }
    return at;
}

static const struct path_entry *reach(struct input_root *root, const char *path) {
    int links_left = MOST_LINKS;
    const struct path_entry *start =
        *path == '/' ? &top : walk(root, &top, root->step->cwd, &links_left);
    return walk(root, start, path, &links_left);
}

bool input_root_borrows(struct input_root *root, const char *path) {
    return reach(root, path)->is_borrowed;
}

static bool learn(const struct input_root *root, const char *path, struct fact *fact,
                  struct cas_digest *digest) {
    struct memo *memo = &root->step->store->memo;
    *fact = (struct fact){.path = path, .asks = ASK_READ};
    return question_answer(memo, fact) && fact_has_content(fact) &&
           content_digest(memo, fact, false, digest);
}

static void add_input(struct input_root *root, const char *path, const char *name,
                      struct cas_digest digest) {
    struct arena *arena = root->step->arena;
    file_list_add(arena, &root->inputs, name, digest)->is_executable =
        !strcmp(name, WORKER_PROGRAM);
    strvec_push(arena, &root->sources, path);
    root->size += digest.size;
}

bool input_root_send_self(struct input_root *root) {
    static const char path[] = "/proc/self/exe";
    struct memo *memo = &root->step->store->memo;
    struct cas_digest digest;
    struct stat status = {0};
    int fd = open_regular(AT_FDCWD, path, &status);
    uint64_t version = version_of(memo, path);
    struct bytes key = VARIABLE_BYTES(version);
    bool known = fd >= 0 && memo_get(memo, MEMO_OWN_SHA256, key, &digest, sizeof digest);
    if (fd >= 0 && !known) {
        known = cas_digest_file(fd, 0, elf_loaded_size(fd), -1, &digest) && digest.size;
        if (known)
            memo_put(memo, MEMO_OWN_SHA256, key, &digest, sizeof digest);
    }
    close_fd(&fd);
    if (known)
        add_input(root, path, WORKER_PROGRAM, digest);
    return known;
}

/* Sends a file's content. One that cannot be read stays empty, and the facts will show it. */
static void fill_file(struct input_root *root, const struct path_entry *entry) {
    struct arena *arena = root->step->arena;
    struct fact fact;
    struct cas_digest digest;
    if (!learn(root, entry->path, &fact, &digest))
        return;
    const char *name =
        digest.size ? arena_concat(arena, INPUT_FOLDER, cas_digest_hex(arena, digest)) : "";
    root->nodes[entry->node].target = name;
    root->nodes[entry->node].mtime_ns = fact.mtime_ns;
    root->changes++;
    if (*name && !table_get(&root->sent, bytes_of(name))) {
        table_put(arena, &root->sent, bytes_of(name), arena);
        add_input(root, entry->path, name, digest);
    }
}

static void fill_folder(struct input_root *root, const struct path_entry *entry) {
    DIR *stream = opendir(entry->path);
    const struct dirent *child;
    for (int count = 0; stream && count < MOST_LISTED && (child = readdir(stream)); count++)
        if (!matches_any(child->d_name, ". .."))
            enter(root, entry, bytes_of(child->d_name));
    if (stream)
        closedir(stream);
}

void input_root_add(struct input_root *root, const char *path, unsigned asks) {
    struct path_entry *entry = (struct path_entry *)reach(root, path);
    bool is_file = S_ISREG(entry->mode) && (asks & (ASK_READ | ASK_STAT | ASK_LSTAT));
    bool is_listed = S_ISDIR(entry->mode) && (asks & ASK_READ) && entry != &top;
    if (entry->is_borrowed || entry->is_filled || !(is_file || is_listed))
        return;
    entry->is_filled = true;
    (is_file ? fill_file : fill_folder)(root, entry);
}

void input_root_add_facts(struct input_root *root, const struct recording *recording) {
    FOR_FACTS (fact, recording)
        if (fact->answer != ANSWER_ABSENT)
            input_root_add(root, fact->path, fact->asks);
}

static bool lies_in(struct input_root *root, const struct path_entry *entry, const char *path) {
    const char *home = getenv("HOME"), *place = reach(root, path)->path;
    return *place && path_below(entry->path, place) &&
           !(home && path_below(home, place) &&
             strcmp(path_parent(root->step->arena, entry->path), place) != 0);
}

static bool is_the_steps_business(struct input_root *root, const char *path) {
    const struct step *step = root->step;
    const struct path_entry *entry = reach(root, path);
    const char *program = program_on_path(step->arena, path_name(path));
    if ((program && reach(root, program) == entry) || lies_in(root, entry, root->toolchain) ||
        lies_in(root, entry, "."))
        return true;
    FOR_ARGUMENTS (argument, &step->command) {
        const char *equals = strrchr(argument->value, '=');
        const char *named = argument->option->role == ROLE_INPUT
                                ? path_parent(step->arena, argument->value)
                            : equals ? equals + 1
                                     : argument->value;
        if (*named && lies_in(root, entry, named))
            return true;
    }
    return false;
}

void input_root_grant(struct input_root *root, const char *path, unsigned asks) {
    input_root_add(root, path,
                   is_the_steps_business(root, path) && *path_name(path) != '.' ? asks : 0);
}

static void borrow_toolchain(struct input_root *root) {
    struct arena *arena = root->step->arena;
    char real[PATH_MAX];
    if (!realpath(root->step->compiler.path, real))
        return;
    const char *prefix = root->toolchain = path_parent(arena, path_parent(arena, real));
    if (path_below(real, "/nix/store"))
        strvec_push(arena, &root->borrowed, "/nix/store");
    else if (!strcmp(prefix, "/usr/local"))
        ADD_WORDS(arena, &root->borrowed, "/usr/local/bin", "/usr/local/lib", "/usr/local/libexec");
    else if (matches_any(prefix, "/opt/* /usr/local/*") && !path_below(root->step->cwd, prefix))
        strvec_push(arena, &root->borrowed, prefix);
}

struct input_root input_root_new(const struct step *step) {
    struct arena *arena = step->arena;
    const struct expansion *expansion = &step->command.expansion;
    struct input_root root = {step, .borrowed = path_system_folders(arena, SYSTEM_ON_WORKERS),
                              .toolchain = "/"};
    borrow_toolchain(&root);
    for (size_t i = 0; i < root.borrowed.count; i++)
        reach(&root, root.borrowed.items[i]);
    const char *folders[] = {".", step_logical_cwd(step), temporary_directory(), "/tmp"};
    for (size_t i = 0; i < COUNT(folders); i++)
        reach(&root, folders[i]);
    input_root_add(&root, step->compiler.path, ASK_READ);
    /* No scan runs it. */
    const char *assembler = program_on_path(arena, "as");
    if (assembler)
        input_root_add(&root, assembler, ASK_READ);
    for (size_t i = 0; i < expansion->file_count; i++)
        input_root_add(&root, expansion->files[i].path, ASK_READ);
    for (size_t i = 0; step->stage && i < step->stage->inputs.count; i++)
        input_root_add(&root, step->stage->inputs.items[i], ASK_READ);
    FOR_ARGUMENTS (argument, &step->command) {
        enum role role = argument->option->role;
        if (role == ROLE_OUTPUT || role == ROLE_DEPENDENCY_FILE)
            reach(&root, path_parent(arena, argument->value));
        else if (role == ROLE_DIRECTORY || role == ROLE_HEADER || argument == step->command.source)
            input_root_add(&root, argument->value, role == ROLE_DIRECTORY ? 0 : ASK_STAT);
    }
    return root;
}
