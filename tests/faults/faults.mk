# Programs that the fault tests and the benchmarks have built, each in a folder of their choice.

%/ccshim-skewed: $(OUT)/obj/tests/faults/skewed_clock.o $(OBJECTS)
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

%/fill-store: $(OUT)/obj/tools/benchmarks/scale_fill.o $(filter-out %/main.o,$(OBJECTS))
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(wildcard $(OUT)/obj/tools/benchmarks/*.d)
