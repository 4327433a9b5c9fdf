# Builds out/bin/ without Bazel. SANITIZE=1 builds out/sanitize/bin/ under ASan and UBSan.
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
OUT ?= $(if $(SANITIZE),out/sanitize,out)

FLAGS := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -Wall -Wextra -Werror
LIBS := -llmdb -lzstd -linih -ljansson -lpthread
ifdef SANITIZE
FLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all
else ifeq ($(shell uname -s),Linux)
# Loading shared libraries would take longer than the rest of a hit.
FLAGS += -ffunction-sections -fdata-sections
STATIC ?= -static -Wl,--gc-sections
endif

OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard cache/*/*.c wrapper/*.c wrapper/*/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/unit/%,$(wildcard tests/unit/*_test.c))
DROP_INS := ccshim-cc ccshim-c++ ccshim-nvcc ccshim-computecpp

all: $(addprefix $(OUT)/bin/,ccshim $(DROP_INS))
unit-tests: $(UNIT_TESTS)

# A linker writes in small pieces, which Linux caches as such: a copy starts a tenth sooner.
$(OUT)/bin/ccshim: $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) $(STATIC) $(LDFLAGS) -o $(OUT)/obj/ccshim $^ $(LIBS)
	rm -f $@ && cp $(OUT)/obj/ccshim $@

$(OUT)/bin/ccshim-%: | $(OUT)/bin/ccshim
	ln -sf ccshim $@

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o $(filter-out %/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(OUT)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(OUT)/obj/wrapper/mend/rule.o: wrapper/mend/builtin.conf

install: all
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 $(OUT)/bin/ccshim "$(DESTDIR)$(PREFIX)/bin/"
	for name in $(DROP_INS); do ln -sf ccshim "$(DESTDIR)$(PREFIX)/bin/$$name"; done

clean:
	rm -rf $(addprefix $(OUT)/,bin obj unit)

-include $(OBJECTS:.o=.d) $(wildcard $(OUT)/obj/tests/unit/*.d)
.PHONY: all unit-tests install clean
.SECONDARY:
