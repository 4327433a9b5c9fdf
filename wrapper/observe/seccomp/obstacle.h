/* For `doctor`: finds out why no seccomp listener can be had. */
#pragma once

enum listener_obstacle {
    LISTENER_REFUSED,
    LISTENER_TAKEN,
    LISTENER_TAKEN_BY_WSL,
    LISTENER_LACKING_IN_GVISOR,
};

enum listener_obstacle find_listener_obstacle(void);
