#include "wrapper/cli/bazel/xcode.h"

#include "wrapper/compiler/program.h"
#include "wrapper/step/step.h"

bool xcode_is_installed(struct arena *arena) {
    return program_search(arena, "xcrun", program_search_path(), NULL, NULL);
}

/* Bazel 6 and earlier read the first, and apple_support the second. Each counts only if it is 1. */
static void choose(struct buffer *rc, const char *section, bool is_plain) {
    FOR_STRINGS (name, STRINGS("BAZEL_USE_CPP_ONLY_TOOLCHAIN", "BAZEL_NO_APPLE_CPP_TOOLCHAIN"))
        buffer_format(rc, "%s --repo_env=%s=%d\n", rc_word(rc->arena, section), name, is_plain);
}

void xcode_add_options(const struct rc_choices *choices, struct buffer *rc, struct strvec *notes) {
    struct arena *arena = rc->arena;
    const char *needed = choices->sections[0].of[RC_APPLE];
    if (!needed) {
        choose(rc, "build", true);
        /* Without it, recent versions of rules_cc offer no toolchain on macOS. */
        buffer_add_text(rc, "build --repo_env=BAZEL_USE_LEGACY_MACOS_TOOLCHAIN=1\n");
    }
    for (size_t i = 1; !needed && i < choices->count; i++)
        if (choices->sections[i].of[RC_APPLE])
            choose(rc, choices->sections[i].name, false);
    choose(rc, "build:" XCODE_CONFIG, false);
    strvec_push(arena, notes,
                needed ? arena_format(arena,
                                      "with %s, builds keep the toolchain of Apple's rules, which "
                                      "does not go through ccshim",
                                      needed)
                       : "builds use Xcode's clang through Bazel's plain C++ toolchain; for "
                         "Objective-C or iOS, add --config=" XCODE_CONFIG
                         ", which does not go through ccshim");
}

struct strvec xcode_version_files(struct arena *arena) {
    return WORDS(arena, "/var/db/xcode_select_link/../version.plist",
                 "/Applications/Xcode.app/Contents/version.plist",
                 "/Library/Receipts/InstallHistory.plist",
                 "/System/Library/CoreServices/SystemVersion.plist");
}
