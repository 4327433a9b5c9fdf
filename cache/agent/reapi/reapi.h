/* The back end for Bazel's Remote Execution API over gRPC: a cache, and execution if offered. */
#pragma once

#include "cache/agent/backend/backend.h"

extern const struct backend reapi_backend;
