#include "wrapper/observe/seccomp/lto_jobs.h"

#ifdef __linux__

#include "cache/util/paths.h"
#include "wrapper/compiler/jobserver.h"
#include "wrapper/compiler/program.h"
#include "wrapper/process/process.h"

/* Until its exec, a child has the command line of its parent. */
bool lto_jobs_start_helper(const struct lto_jobs *jobs, pid_t pid, const char *program) {
    const char *name = path_name(program);
    bool is_make = matches_any(name, "make gmake"), is_script;
    if (!is_make && (!jobs->command_lines.entries || !matches_any(name, "sh touch mv")))
        return false;
    program_interpreter(jobs->arena, program, &is_script);
    struct strvec parent = process_arguments(jobs->arena, pid);
    if (is_script || !parent.count)
        return false;
    return is_make ? !strcmp(path_name(parent.items[0]), "lto-wrapper") && !make_has_more_rules()
                   : table_get(&jobs->command_lines,
                               bytes_of(strvec_join(jobs->arena, parent, '\n'))) != NULL;
}

void lto_jobs_note_helper(struct lto_jobs *jobs, pid_t pid) {
    struct strvec words = process_arguments(jobs->arena, pid);
    table_put(jobs->arena, &jobs->command_lines, bytes_of(strvec_join(jobs->arena, words, '\n')),
              jobs);
}

#endif
