load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build_defs:flags.bzl", "COPTS", "ROOT")

PROTOS = glob(["*.proto"])

SOURCES = [name.replace(".proto", ".pb-c.c") for name in PROTOS]

HEADERS = [name.replace(".proto", ".pb-c.h") for name in PROTOS]

genrule(
    name = "generated",
    srcs = PROTOS,
    outs = SOURCES + HEADERS,
    cmd = "protoc-c --proto_path=%s --c_out=$(RULEDIR)/.. $(SRCS)" % ROOT,
)

cc_library(
    name = "proto",
    srcs = SOURCES,
    hdrs = HEADERS,
    copts = COPTS,
    linkopts = ["-lprotobuf-c"],
    linkstatic = True,
    visibility = ["//cache/agent:__subpackages__"],
)
