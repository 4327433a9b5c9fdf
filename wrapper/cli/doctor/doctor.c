#include "wrapper/cli/doctor/doctor.h"

#include "wrapper/print/message.h"

#include <stdio.h>

static void print(const struct doctor *doctor, const char *grade, const char *topic,
                  const char *finding, const char *fix) {
    struct arena *arena = doctor->cli->arena;
    printf("%-8s %-9s %s\n", grade, topic, printable(arena, finding));
    if (fix)
        printf("%-18s Fix: %s\n", "", printable(arena, fix));
    /* The next check may take a while. */
    fflush(stdout);
}

void doctor_ok(struct doctor *doctor, const char *topic, const char *finding) {
    print(doctor, "ok", topic, finding, NULL);
}

void doctor_note(struct doctor *doctor, const char *topic, const char *finding, const char *fix) {
    print(doctor, "note", topic, finding, fix);
}

void doctor_problem(struct doctor *doctor, const char *topic, const char *finding,
                    const char *fix) {
    doctor->problems++;
    print(doctor, "PROBLEM", topic, finding, fix);
}

static void check_memory(struct doctor *doctor) {
    const struct cli *cli = doctor->cli;
    /* The governor would create the cache's folder, so it is shown that only if nothing else
     * serves. */
    struct folder as_read_only = cli->store->folder;
    as_read_only.read_only = true;
    const char *problem, *finding = governor_describe(cli->settings, &as_read_only, &problem);
    if (problem && cli->settings->of[SETTING_CACHE].number != CACHE_READ_ONLY)
        finding = governor_describe(cli->settings, &cli->store->folder, &problem);
    if (problem)
        doctor_problem(doctor, "memory", finding, problem);
    else
        doctor_ok(doctor, "memory", finding);
}

int cli_doctor(const struct cli *cli, struct strvec arguments) {
    struct doctor doctor = {.cli = cli};
    doctor_check_settings(&doctor);
    doctor_check_compilers(&doctor, arguments);
    doctor_check_links(&doctor);
    doctor_check_observer(&doctor);
    doctor_check_cache(&doctor);
    check_memory(&doctor);
    doctor_check_remote(&doctor);
    doctor_check_bazel(&doctor);
    if (doctor.problems)
        printf("\nFound %zu problem%s.\n", doctor.problems, doctor.problems == 1 ? "" : "s");
    else if (doctor.loses_hits)
        printf("\nFound no problem, but some hits will be lost: see the notes.\n");
    else
        printf("\nAll is well.\n");
    return doctor.problems > 0;
}
