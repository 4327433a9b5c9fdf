#include "wrapper/cli/doctor.h"

#include "wrapper/message.h"

#include <stdio.h>

static void print(const struct doctor *doctor, const char *grade, const char *topic,
                  const char *finding, const char *fix) {
    struct arena *arena = doctor->cli->arena;
    printf("%-8s %-9s %s\n", grade, topic, printable(arena, finding));
    if (fix)
        printf("%-18s Fix: %s\n", "", printable(arena, fix));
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

int cli_doctor(const struct cli *cli, struct strvec arguments) {
    struct doctor doctor = {cli, 0};
    (void)arguments;
    doctor_check_remote(&doctor);
    return doctor.problems > 0;
}
