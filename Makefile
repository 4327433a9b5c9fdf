# Builds out/bin/ without Bazel. SANITIZE=1 builds out/sanitize/bin/ under ASan and UBSan.
# WERROR=1 makes warnings errors, as tools/test does.
#
# Names that other programs use too, such as OUT, are set with = so that the environment's are ignored.
SANITIZE =
OUT = $(if $(SANITIZE),out/sanitize,out)
CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g

FLAGS := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -isystem $(OUT)/generated
FLAGS += -Wall -Wextra $(if $(WERROR),-Werror)
LIBS := -llmdb -lzstd -linih -ljansson -lcrypto -lpthread
SYSTEM := $(shell uname -s)
ifeq ($(SYSTEM),Darwin)
include packaging/darwin.mk
endif
ifdef SANITIZE
FLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all
endif
.DEFAULT_GOAL := all
include packaging/libraries.mk

# The folders in a list of tools/build_defs/layers.bzl, and their objects.
LAYER_LISTS := tools/build_defs/layers.bzl
layers = $(shell sed -n '/^$1_LAYERS/,/^]/s/^ *"\(.*\)",$$/\1/p' $(LAYER_LISTS))
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard $(addsuffix /*.c,\
    $(filter-out $(LEFT_OUT),$(call layers,$1)))))
PROTOS := $(wildcard proto/*.proto)
GENERATED := $(PROTOS:%.proto=$(OUT)/generated/%.pb-c.c)
CACHE_OBJECTS := $(call objects,SHARED)
OBJECTS := $(CACHE_OBJECTS) $(filter-out $(OUT)/obj/wrapper/observe/preload/%,$(call objects,WRAPPER))
AGENT_OBJECTS := $(call objects,AGENT) $(GENERATED:.c=.o)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/unit/%,$(wildcard tests/unit/*_test.c))
DROP_INS := ccshim-cc ccshim-c++ ccshim-nvcc ccshim-computecpp

all: wrapper $(OUT)/bin/ccshim-agent left-out
wrapper: layers $(addprefix $(OUT)/bin/,ccshim $(DROP_INS))
generated: $(GENERATED)
unit-tests: $(UNIT_TESTS)

layers:
	@awk -f tools/lib/layers.awk $(LAYER_LISTS) $$(find cache wrapper -name '*.[ch]')

# A linker writes in small pieces, which Linux caches as such: a copy starts a tenth sooner.
$(OUT)/bin/ccshim: $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) $(STATIC) $(LDFLAGS) -o $(OUT)/obj/ccshim $^ $(LIBS)
	rm -f $@ && cp $(OUT)/obj/ccshim $@

$(OUT)/bin/ccshim-agent: $(AGENT_OBJECTS) $(CACHE_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(AGENT_LIBS) $(LIBS)

$(OUT)/bin/ccshim-%: | $(OUT)/bin/ccshim
	ln -sf ccshim $@

# The agent's test brings its own back end, so it links no real one.
$(OUT)/unit/agent_test: $(CACHE_OBJECTS) $(filter-out %/main.o %/backends.o,\
    $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard cache/agent/*.c cache/agent/backend/*.c)))
$(filter-out %/agent_test,$(UNIT_TESTS)): $(filter-out %/main.o,$(OBJECTS))

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(OUT)/obj/%.o: %.c Makefile | $(REQUIRED)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(OWN_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(OUT)/obj/wrapper/mend/rule.o: wrapper/mend/builtin.conf
$(OUT)/obj/wrapper/cli/report/page.o: wrapper/cli/report/style.css

$(OUT)/generated/%.pb-c.c: %.proto | $(FOUND)/protoc $(AGENT_REQUIRED)
	@mkdir -p $(@D)
	$(PROTOC) --c_out=$(OUT)/generated $<

$(OUT)/generated/%.o: $(OUT)/generated/%.c
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(AGENT_OBJECTS): $(GENERATED) $(AGENT_OPTIONAL)
$(AGENT_OBJECTS): OWN_FLAGS = $(AGENT_FLAGS)

clean:
	rm -rf $(addprefix $(OUT)/,bin obj generated unit found)

include wrapper/observe/preload/library.mk packaging/install.mk tests/fuzz/fuzz.mk
-include $(OBJECTS:.o=.d) $(AGENT_OBJECTS:.o=.d) $(wildcard $(OUT)/obj/tests/unit/*.d)
.PHONY: layers all wrapper generated unit-tests clean
.SECONDARY:
.DELETE_ON_ERROR:
