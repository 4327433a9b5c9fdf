/* The folder where wrappers find their agents: DIR/agent-UID, which only its owner can enter.
 * Nothing in it is of lasting value.
 *
 *   NAME.sock   an agent's socket. NAME is a digest of the version and the agent's settings and
 *               variables, so a wrapper never reaches an agent that does not match it
 *   NAME.link   leads to a socket. Its NAME leaves the variables out
 *   lock        held to make, move or remove a socket
 *   RANDOM.owed locked by an agent while it has uploads to do; left behind if it is killed
 *   failed      a line for each upload that failed since the last flush */
#pragma once

#include "cache/config/settings.h"
#include "cache/store/folder.h"

#define SOCKET_SUFFIX ".sock"
#define OWED_SUFFIX ".owed"
#define FAILED_FILE "failed"

/* In /tmp if DIR cannot hold it. The path is NULL if there is none, and none could be made. */
struct folder agent_folder_find(struct arena *arena, const struct settings *settings, bool make);
const char *agent_folder_socket_name(struct arena *arena, const struct settings *settings);
/* Bazel's actions have none of the user's variables. By this name they reach the agent with their
 * settings that agent_folder_link was last called for. */
const char *agent_folder_link_name(struct arena *arena, const struct settings *settings);
void agent_folder_link(const struct folder *home, const struct settings *settings);
struct strvec agent_folder_list(const struct folder *home, const char *suffix);

/* These return a descriptor, or -1 with errno set. */
int agent_folder_lock(const struct folder *home);
/* Fails with EPERM if another user is listening. */
int agent_folder_connect(const struct folder *home, const char *name);
/* Replaces any socket of that name: hold the lock. */
int agent_folder_listen(const struct folder *home, const char *name);
/* A nameless file, on disk so that a large one takes no memory. */
int agent_folder_scratch(const struct folder *home);

bool peer_is_owner(int socket);

/* Forgets the uploads that failed or were lost with their agent, and returns why, a line each. */
struct strvec agent_folder_take_failures(const struct folder *home);
