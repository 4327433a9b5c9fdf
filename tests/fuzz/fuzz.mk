# The libFuzzer targets, one for each tests/fuzz/NAME_fuzz.c. tools/fuzz builds and runs them.
FUZZ_CC ?= clang
FUZZ_LEVEL ?= O1
FUZZ_OUT := out/fuzz/$(FUZZ_LEVEL)
FUZZ_FLAGS := $(filter-out -fsanitize=%,$(FLAGS)) -$(FUZZ_LEVEL) -gline-tables-only
FUZZ_FLAGS += -fno-sanitize-recover=all
FUZZ_WRAPPED := open_regular read_file run_program identity_of rules_built_in
# No target needs these, and leaving them out shortens the build.
FUZZ_UNUSED := $(addprefix $(OUT)/obj/wrapper/,main/% cli/% driver/% pipeline/% governor/%)
FUZZ_OBJECTS := $(patsubst $(OUT)/%,$(FUZZ_OUT)/%,$(filter-out $(FUZZ_UNUSED),$(OBJECTS)))

$(FUZZ_OUT)/obj/%.o: %.c tests/fuzz/fuzz.mk
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link,address,undefined -MMD -MP -c -o $@ $<

$(FUZZ_OUT)/obj/wrapper/mend/rule.o: wrapper/mend/builtin.conf
$(FUZZ_OUT)/obj/wrapper/observe/seccomp/preload_linux.o: $(PRELOAD).inc

$(FUZZ_OUT)/remote-fuzzer: FUZZ_WRAPPED += client_call agent_folder_scratch question_answer

$(FUZZ_OUT)/archive-fuzzer: $(addprefix $(FUZZ_OUT)/obj/wrapper/cli/archive/,format.o reader.o writer.o)

$(FUZZ_OUT)/ccshim.a: $(FUZZ_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(FUZZ_OUT)/%-fuzzer: $(addprefix $(FUZZ_OUT)/,obj/tests/fuzz/%_fuzz.o obj/tests/fuzz/harness.o ccshim.a)
	$(FUZZ_CC) -fsanitize=fuzzer,address,undefined $(FUZZ_WRAPPED:%=-Wl,--wrap=%) -o $@ \
	    $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

-include $(FUZZ_OBJECTS:.o=.d) $(wildcard $(FUZZ_OUT)/obj/tests/fuzz/*.d $(FUZZ_OUT)/obj/wrapper/cli/archive/*.d)
include tests/faults/faults.mk
