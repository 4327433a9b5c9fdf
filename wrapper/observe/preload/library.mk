# The library that ccshim preloads into compilers, as the bytes of a C array. It runs inside other
# programs, so it takes none of the user's flags and is linked to nothing: see library.h.
PRELOAD_FLAGS := -std=c11 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -ffreestanding
PRELOAD_FLAGS += -fno-stack-protector -shared -s -nostartfiles -nolibc -Wl,-z,norelro,--hash-style=both
PRELOAD_SOURCES := $(wildcard wrapper/observe/preload/*.c)
PRELOAD := $(OUT)/generated/wrapper/observe/preload/library

$(PRELOAD).so: $(PRELOAD_SOURCES) $(wildcard wrapper/observe/preload/*.h) cache/trace/name_set.h
	@mkdir -p $(@D)
	$(CC) $(PRELOAD_FLAGS) -I. $(filter -W%,$(FLAGS)) $(ONE_SEGMENT) -o $@ $(PRELOAD_SOURCES)

$(PRELOAD).inc: $(PRELOAD).so
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

ifeq ($(SYSTEM),Linux)
generated $(OUT)/obj/wrapper/observe/seccomp/preload_linux.o: $(PRELOAD).inc
endif
