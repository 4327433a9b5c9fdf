/* The addresses of remotes, as text: which are valid, and what kind of store each names. */
#pragma once

#include "cache/util/buffer.h"

enum store_kind { STORE_GRPC, STORE_HTTP, STORE_S3, STORE_FOLDER };

/* The text with its scheme, if it has one, in lower case. The other functions expect that. */
const char *address_with_plain_scheme(struct arena *arena, const char *text);
/* By its scheme alone. As in Bazel, one with no scheme is gRPC's. */
enum store_kind address_kind(const char *address);
/* An HTTP address may have a login: a user and a password before its host. */
bool address_is_valid(const char *address);

/* The rest take valid addresses. */

/* Returns the address without its login. `*header` becomes the line of remote_header that stands
 * for the login, or NULL if there is none. */
const char *address_take_login(struct arena *arena, const char *address, const char **header);
/* One spelling for each store, with no slash at its end. */
const char *address_canonical(struct arena *arena, const char *address);
/* The path of a STORE_FOLDER, with its % escapes decoded and no slash at its end. */
const char *address_folder(struct arena *arena, const char *address);
