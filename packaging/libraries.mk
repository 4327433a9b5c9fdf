# Checks the libraries, and leaves out what cannot be built without one. It keeps to GNU make 3.81.
#
# A library that was found has a file under $(FOUND), and is not looked for again until `make clean`.
# `make install` does not look for the others either. So under sudo it installs what `make` built,
# though it lacks the user's variables and may be unable to write here.
FOUND := $(OUT)/found
check_library = sh packaging/check-library $1 $(FOUND) $(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS)
ifeq ($(MAKECMDGOALS) $(wildcard $(OUT)/bin/ccshim-agent),install $(OUT)/bin/ccshim-agent)
known_fault = $(shell cat $(FOUND)/$1.fault 2>/dev/null)
endif
# fault_of NAME SYMBOL LIBS: what is wrong with a library, if anything. Homebrew's always link.
fault_of = $(if $(wildcard $(FOUND)/$1),,$(or $(known_fault),$(shell $(if $(filter Linux,$(SYSTEM)),\
    $(call check_library,--link $1) $(LDFLAGS) -u $2 $3,$(call check_library,$1)))))

REQUIRED := $(addprefix $(FOUND)/,compiler lmdb zstd xxhash inih jansson uthash openssl)
ifeq ($(SYSTEM),Linux)
REQUIRED += $(FOUND)/glibc $(FOUND)/linux
endif
AGENT_REQUIRED := $(FOUND)/protobuf-c
PROTOC ?= $(if $(shell command -v protoc-c 2>/dev/null),protoc-c,protoc)

$(REQUIRED) $(AGENT_REQUIRED):
	@$(call check_library,$(@F)) >&2

$(FOUND)/protoc:
	@command -v $(firstword $(PROTOC)) >/dev/null || { echo "protoc-c is missing: install \
	protobuf-c-compiler (Debian, Ubuntu, Fedora) or protobuf-c (Arch, Homebrew)" >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

STATIC_LIBRARIES =
ifdef STATIC_LIBRARIES
GRPC_LIBS = -Wl,--start-group $(shell PKG_CONFIG_LIBDIR=$(wildcard $(STATIC_LIBRARIES)/usr/lib/*/pkgconfig) \
    pkg-config --static --libs-only-l grpc) -Wl,--end-group -lstdc++ -lm
CURL_LIBS = -lcurl -lnghttp2 -lssl -lcrypto
else
GRPC_LIBS = -lgrpc -lgpr
CURL_LIBS = -lcurl
endif

ifneq ($(filter-out clean uninstall wrapper,$(or $(MAKECMDGOALS),all)),)
GRPC_FAULT := $(call fault_of,grpc,grpc_init,$(GRPC_LIBS))
CURL_FAULT := $(call fault_of,curl,curl_easy_init,$(CURL_LIBS))
endif

AGENT_LIBS := -lprotobuf-c
AGENT_FLAGS :=
LEFT_OUT :=
ifeq ($(GRPC_FAULT),)
AGENT_LIBS += $(GRPC_LIBS)
else
AGENT_FLAGS += -DCCSHIM_WITHOUT_GRPC
LEFT_OUT += cache/agent/reapi
endif
ifeq ($(CURL_FAULT),)
AGENT_LIBS += $(CURL_LIBS)
else
AGENT_FLAGS += -DCCSHIM_WITHOUT_CURL
LEFT_OUT += cache/agent/http
endif
# The agent is built again once one of these is installed.
AGENT_OPTIONAL := $(if $(GRPC_FAULT),,$(FOUND)/grpc) $(if $(CURL_FAULT),,$(FOUND)/curl)
$(FOUND)/grpc $(FOUND)/curl: ;

say_without = $(if $2,@printf 'note: built without %s. %s; then run make again.\n' '$1' '$(subst ','\'',$2)' >&2)
left-out: $(OUT)/bin/ccshim-agent
	$(call say_without,the gRPC remote cache and remote execution,$(GRPC_FAULT))
	$(call say_without,the HTTP and S3 remote caches,$(CURL_FAULT))

# Loading shared libraries would take longer than the rest of a hit.
STATIC =
ifeq ($(SYSTEM)$(SANITIZE),Linux)
FLAGS += -ffunction-sections -fdata-sections
# One segment for code and constants starts 1% sooner. gold does that anyway, and lacks the option.
ONE_SEGMENT = $(shell $(CC) $(LDFLAGS) -Wl,--help 2>&1 | grep -qe '-z noseparate-code' && echo -z noseparate-code)
STATIC = $(shell $(call check_library,static) $(LDFLAGS) -static $(LIBS) && echo -static || \
    echo 'note: linking ccshim dynamically, since static libraries are missing: see docs/install.md' >&2) \
    -Wl,--gc-sections $(ONE_SEGMENT)
endif

.PHONY: left-out
