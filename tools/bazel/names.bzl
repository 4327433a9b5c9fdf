"""The files that ccshim_toolchain_repository makes and ccshim_cc_toolchain looks for."""

DROP_INS = ["cc", "nvcc", "computecpp"]
TOOLS = ["ar", "cpp", "dwp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]

# If a compiler has a label, each drop-in is a script that starts the link with this before its name.
REAL_DROP_IN = "real-"

# A package whose one target has the compilers that were given by label.
LABELS = "ccshim_labels"

# A link to the scanner of the `cc` compiler, and the script that runs it as rules_cc expects.
SCANNER = "clang-scan-deps"
SCANNER_SCRIPT = "ccshim-scan-deps"
