#include "wrapper/cli/doctor.h"

void doctor_check_remote(struct doctor *doctor) {
    (void)doctor;
}
