/* Reads AWS's variables and its two files, with the precedence that AWS's own tools give them.
 * Nothing here uses the network or runs a program. */
#pragma once

#include "cache/util/strvec.h"

/* Each text is NULL if it is not set. */
struct aws_keys {
    const char *id, *secret, *token;
};

struct aws_config {
    struct aws_keys keys;
    struct strvec process; /* The words of a command that prints the keys, if there are none. */
    const char *region, *endpoint, *ca_bundle;
    const char *problem; /* If set, the rest must not be used. */
};

enum aws_file { AWS_CREDENTIALS_FILE, AWS_CONFIG_FILE, AWS_FILE_COUNT };

/* "" if there is no telling where it is. */
const char *aws_file_path(struct arena *arena, enum aws_file file);
struct aws_config aws_config_read(struct arena *arena, bool wants_keys);
/* Whether it is safe as one part of a host's name. */
bool aws_is_region(const char *text);
/* The URL for an s3:// address, with no slash at its end. `endpoint` is NULL for AWS itself. */
const char *aws_bucket_url(struct arena *arena, const char *address, const char *endpoint,
                           const char *region);
