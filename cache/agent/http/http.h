/* The back ends that speak HTTP, through libcurl: Bazel's cache protocol, and S3. */
#pragma once

#include "cache/agent/keyed/keyed.h"

extern const struct keyed_backend http_backend, s3_backend;
