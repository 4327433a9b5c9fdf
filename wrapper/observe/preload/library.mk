# The libraries that ccshim loads into compilers and into Bazel, as the bytes of C arrays. They run
# inside other programs, so they take none of the user's flags and are linked to nothing: see library.h.
PRELOAD_FLAGS := -std=c11 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -ffreestanding
PRELOAD_FLAGS += -fno-stack-protector -shared -s -nostartfiles -nolibc -Wl,-z,norelro,--hash-style=both
HOOK_SOURCES := $(wildcard wrapper/observe/preload/bazel_*.c)
PRELOAD_SOURCES := $(filter-out $(HOOK_SOURCES),$(wildcard wrapper/observe/preload/*.c))
PRELOAD := $(OUT)/generated/wrapper/observe/preload/library
HOOK := $(OUT)/generated/wrapper/observe/preload/bazel_hook

$(PRELOAD).so: $(PRELOAD_SOURCES)
$(HOOK).so: $(HOOK_SOURCES)
$(PRELOAD).so $(HOOK).so: $(wildcard wrapper/observe/preload/*.h) cache/trace/name_set.h
	@mkdir -p $(@D)
	$(CC) $(PRELOAD_FLAGS) -I. $(filter -W%,$(FLAGS)) $(ONE_SEGMENT) -o $@ $(filter %.c,$^)

$(PRELOAD).inc $(HOOK).inc: %.inc: %.so
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

ifeq ($(SYSTEM),Linux)
generated $(OUT)/obj/wrapper/observe/seccomp/preload_linux.o: $(PRELOAD).inc
generated $(OUT)/obj/wrapper/cli/bazel/hook.o: $(HOOK).inc
endif
