/* The back end for Bazel's Remote Execution API over gRPC: a cache, and execution if offered. */
#ifndef CACHE_AGENT_REAPI_REAPI_H
#define CACHE_AGENT_REAPI_REAPI_H

#include "cache/agent/backend/backend.h"

extern const struct backend reapi_backend;

#endif
