#include "wrapper/compiler/flag_lists.h"

#include "cache/util/paths.h"
#include "wrapper/compiler/family.h"
#include "wrapper/compiler/warning_names.h"

#include <stdio.h>

struct flag_list {
    const char *name;
    const char *flags;      /* Patterns. -fx also stands for -fno-x, and so with -g and -m. */
    const char *exceptions; /* Patterns for flags as they are spelled. */
    bool (*has_other)(const char *flag);
};

static const char clang_flags[] =
    "-fcolor-diagnostics -fno-color-diagnostics "
    /* Messages. */
    "-Qunused-arguments --start-no-unused-arguments --end-no-unused-arguments -Rpass* -Rno-pass* "
    "--system-header-prefix=* --no-system-header-prefix=* --warning-suppression-mappings=* "
    "-fansi-escape-codes -fcaret-diagnostics* -fcomment-block-commands=* -fcrash-diagnostics* "
    "-fdiagnostics-absolute-paths -fdiagnostics-fixit-info -fdiagnostics-hotness-threshold=* "
    "-fdiagnostics-misexpect-tolerance=* -fdiagnostics-print-source-range-info "
    "-fdiagnostics-show-category=* -fdiagnostics-show-hotness "
    "-fdiagnostics-show-note-include-stack -fconstexpr-backtrace-limit=* "
    "-fmacro-backtrace-limit=* -fparse-all-comments -fsafe-buffer-usage-suggestions "
    "-fshow-overloads=* -fshow-source-location -fspell-checking* -ftime-trace "
    "-ftime-trace-granularity=* -ftime-trace-verbose -gen-reproducer* "
    /* Limits. A source that passes gcc's own fails with an error. */
    "-fbracket-depth=* -fconstexpr-steps=* -fmax-tokens=* -foperator-arrow-depth=* "
    /* Debug information. */
    "-fdebug-default-version=* -fdebug-info-for-profiling -fdebug-macro "
    "-fdebug-ranges-base-address -fdwarf-directory-asm -flimit-debug-info -fsplit-dwarf-inlining "
    "-fstandalone-debug -gdwarf-aranges -ginline-line-tables -gkey-instructions "
    "-gomit-unreferenced-methods -gsimple-template-names -gtemplate-alias "
    /* Tuning, and how clang works inside. */
    "-faddrsig -fdiscard-value-names -fexperimental-isel -fexperimental-new-constant-interpreter "
    "-fexperimental-new-pass-manager -fforce-emit-vtables -fglobal-isel -finline-hint-functions "
    "-finline-max-stacksize=* -fintegrated-as -fintegrated-cc1 -fintegrated-objemitter "
    "-flegacy-pass-manager -flto-jobs=* -flto-partitions=* -fpch-instantiate-templates "
    "-fpch-validate-input-files-content -fpointer-tbaa -fslp-vectorize -fsplit-lto-unit "
    "-fsplit-machine-functions -fstrict-vtable-pointers -fstruct-path-tbaa -funified-lto "
    "-funique-section-names -fvectorize -fverify-intermediate-code "
    "-fvirtual-function-elimination -fwhole-program-vtables -integrated-as -no-integrated-as "
    /* What gcc does anyway. */
    "--no-default-config -stdlib=libstdc++ --stdlib=libstdc++ -fno-autolink -fno-blocks "
    "-fno-cxx-modules -fno-implicit-module-maps -fno-implicit-modules -fno-modules "
    /* Bazel's layering check, and where its CUDA toolchains tell every compile to find CUDA. */
    "-fmodule-map-file=* -fmodule-name=* -fmodules-decluse -fmodules-strict-decluse "
    "--cuda-path=* --cuda-path-ignore-env --no-cuda-version-check -nocudainc -nocudalib";

static const char gcc_flags[] =
    /* Messages. */
    "-fanalyzer* -fconcepts-diagnostics-depth=* -fdiagnostics-all-candidates "
    "-fdiagnostics-column-* -fdiagnostics-escape-format=* -fdiagnostics-minimum-margin-width=* "
    "-fdiagnostics-path-format=* -fdiagnostics-plain-output -fdiagnostics-show-caret "
    "-fdiagnostics-show-cwe -fdiagnostics-show-event-links -fdiagnostics-show-highlight-colors "
    "-fdiagnostics-show-labels -fdiagnostics-show-line-numbers -fdiagnostics-show-path-depths "
    "-fdiagnostics-show-rules -fdiagnostics-text-art-charset=* -fdiagnostics-urls=* "
    "-flarge-source-files -fmax-errors=* -fpretty-templates -ftrack-macro-expansion* "
    /* Limits. A source that passes clang's own fails with an error. */
    "-fconstexpr-cache-depth=* -fconstexpr-loop-limit=* -fconstexpr-ops-limit=* "
    "-fmax-include-depth=* "
    /* Debug information. */
    "-feliminate-unused-debug-symbols -femit-class-debug-always -femit-struct-debug-* "
    "-fmerge-debug-strings -fvar-tracking* -gas-loc* -gdescribe-dies -ginline-points "
    "-ginternal-reset-location-views -gstatement-frontiers -gvariable-location-views* "
    /* Its optimization passes. */
    "-faggressive-loop-optimizations -falign-jumps* -falign-labels* -fallocation-dce "
    "-fallow-store-data-races -fauto-inc-dec -favoid-store-forwarding -fbit-tests "
    "-fbranch-count-reg -fcaller-saves -fcode-hoisting -fcombine-stack-adjustments -fcompare-elim "
    "-fconserve-stack -fcprop-registers -fcrossjumping -fcse-* -fdce -fdeclone-ctor-dtor "
    "-fdefault-inline -fdefer-pop -fdelayed-branch -fdevirtualize* -fdse -fearly-inlining "
    "-fexpensive-optimizations -fext-dce -ffold-mem-offsets -ffold-simple-inlines -fforce-addr "
    "-fforward-propagate -ffunction-cse -fgcse* -fgraphite* -fguess-branch-probability "
    "-fhoist-adjacent-loads -fif-conversion* -findirect-inlining -finline-functions-called-once "
    "-finline-limit* -finline-small-functions -fipa-* -fira-algorithm=* -fira-hoist-pressure "
    "-fira-loop-pressure -fira-region=* -fira-share-* -fisolate-erroneous-paths-* -fivopts "
    "-flate-combine-instructions -flifetime-dse* -flimit-function-alignment "
    "-flive-range-shrinkage -floop-* -flra-remat -fmalloc-dce* -fmerge-constants -fmodulo-sched* "
    "-fmove-loop-* -foptimize-crc -foptimize-register-move -foptimize-strlen -fpartial-inlining "
    "-fpeel-loops -fpeephole* -fpredictive-commoning -fprefetch-loop-arrays "
    "-fprintf-return-value -free -fregmove -frename-registers -freorder-blocks* "
    "-freorder-functions -frerun-* -freschedule-modulo-scheduled-loops -fsched* "
    "-fsection-anchors -fsel-sched-* -fselective-scheduling* -fshrink-wrap* -fsimd-cost-model=* "
    "-fsplit-ivs-in-unroller -fsplit-loops -fsplit-paths -fsplit-wide-types* -fssa-* "
    "-fstdarg-opt -fstore-merging -fstrength-reduce -fthread-jumps -ftracer -ftree-* "
    "-funroll-all-loops -funroll-completely-grow-size -funsafe-loop-optimizations "
    "-funswitch-loops -fvariable-expansion-in-unroller -fvect-cost-model* "
    "-fversion-loops-for-strides -fvpt -fweb "
    /* Link-time optimization, and what clang does anyway. */
    "-ffat-lto-objects -flto-compression-level=* -flto-incremental* -flto-odr-type-merging "
    "-flto-partition=* -fuse-linker-plugin -fno-gnu-unique "
    /* Tuning for x86. */
    "-m8bit-idiv -maccumulate-outgoing-args -malign-stringops -mavx256-split-unaligned-* "
    "-mbranch-cost=* -minline-stringops-dynamically -mmemcpy-strategy=* -mmemset-strategy=* "
    "-mmove-max=* -mprefer-avx128 -mpush-args -mstore-max=* -mstringop-strategy=* -mstv "
    "-mtune-ctrl=* -munroll-only-small-loops";

static const char x86_flags[] =
    /* Instruction sets. */
    "-m3dnow* -mabm -madx -maes -mamx-* -mapx* -mavx* -mbmi* -mcldemote -mclflushopt -mclwb "
    "-mclzero -mcmpccxadd -mcrc32 -mcx16 -menqcmd -mevex512 -mf16c -mfma -mfma4 -mfsgsbase -mfxsr "
    "-mgfni -mhle -mhreset -minvpcid -mkl -mlwp -mlzcnt -mmmx -mmovbe -mmovdir* -mmovrs -mmwait* "
    "-mpclmul -mpconfig -mpku -mpopcnt -mprefetchi -mprefetchwt1 -mprfchw -mptwrite -mraoint "
    "-mrdpid -mrdpru -mrdrnd -mrdseed -mrtm -msahf -mserialize -msgx -msha -msha512 -mshstk -msm3 "
    "-msm4 -msse -msse2* -msse3 -msse4* -mssse3 -mtbm -mtsxldtrk -muintr -musermsr -mvaes "
    "-mvpclmulqdq -mwaitpkg -mwbnoinvd -mwidekl -mxop -mxsave* "
    "-fcf-protection -fcf-protection=full -fcf-protection=branch -fcf-protection=return "
    /* Tuning. */
    "-maccumulate-outgoing-args -mfpmath=387* -mfpmath=both -mfpmath=sse* -mgather "
    "-minline-all-stringops -momit-leaf-frame-pointer -mprefer-avx128 -mprefer-vector-width=* "
    "-mscatter -mstackrealign -mvzeroupper";

static const char x86_processors[] =
    "x86-64* i386 i486 i586 i686 pentium* prescott nocona core2 core-avx* corei7* penryn nehalem "
    "westmere *bridge haswell broadwell *lake* *rapids* knl knm atom bonnell slm *mont *mont-plus "
    "*forest grandridge intel k6* k8* athlon* opteron* amdfam10 barcelona bdver* btver* znver*";

/* NULL if the flag is not about one warning. */
static const char *warning_in(const char *flag) {
    FOR_STRINGS (start, STRINGS("-Wno-error=", "-Werror=", "-Wno-", "-W"))
        if (after_prefix(flag, start))
            return strchr(flag, ',') ? NULL : after_prefix(flag, start);
    return NULL;
}

/* With its level, as in shadow=local, or without. */
static bool is_among(const char *warning, const char *names) {
    char name[80] = "";
    size_t length = warning ? strcspn(warning, "=") : sizeof name;
    if (length >= sizeof name)
        return false;
    memcpy(name, warning, length);
    return matches_any(name, names) || (warning[length] && matches_any(warning, names));
}

static bool turns_warning_off(const char *flag) {
    return after_prefix(flag, "-Wno-") && !after_prefix(flag, "-Wno-error=");
}

bool is_warning_of_clang(const char *flag) {
    return !turns_warning_off(flag) && is_among(warning_in(flag), warnings_of_clang);
}

static bool is_other_of_clang(const char *flag) {
    const char *inner = after_prefix(flag, "-Xclang ");
    if (inner)
        return matches_any(inner, "-fcolor-diagnostics -fmodule-map-file-home-is-cwd "
                                  "-fno-cxx-modules -fno-pch-timestamp");
    return is_warning_of_clang(flag) ||
           (!turns_warning_off(flag) && is_among(warning_in(flag), warnings_new_to_gcc));
}

static bool is_warning_of_gcc(const char *flag) {
    return is_among(warning_in(flag), warnings_of_gcc);
}

static bool names_x86_processor(const char *flag) {
    return matches_any(flag, "-march=* -mtune=* -mcpu=*") &&
           (matches_any(strchr(flag, '=') + 1, x86_processors) || !strcmp(flag, "-mtune=generic"));
}

const char flag_list_names[] = "clang-only gcc-only x86-only";

static const struct flag_list lists[] = {
    /* Code that breaks a rule of the language may rely on each exception. */
    {"clang-only", clang_flags, "-fno-pointer-tbaa -fno-struct-path-tbaa", is_other_of_clang},
    {"gcc-only", gcc_flags,
     "-fno-aggressive-loop-optimizations -fno-allocation-dce -fno-malloc-dce -fmalloc-dce=0 "
     "-fno-ipa-strict-aliasing -fno-tree-loop-distribute-patterns -fno-dse -fno-tree-dse "
     "-fno-isolate-erroneous-paths-dereference",
     is_warning_of_gcc},
    {"x86-only", x86_flags, "", names_x86_processor},
};

const struct flag_list *flag_list_named(const char *name) {
    for (size_t i = 0; i < COUNT(lists); i++)
        if (!strcmp(lists[i].name, name))
            return &lists[i];
    return NULL;
}

bool flag_list_has(const struct flag_list *list, const char *flag) {
    char positive[80];
    if (*flag != '-' || !flag[1] || strchr("DILUl", flag[1]) || matches_any(flag, list->exceptions))
        return false;
    if (list->has_other(flag) || (flag[1] != 'W' && matches_any(flag, list->flags)))
        return true;
    return matches_any(flag, "-fno-* -gno-* -mno-*") &&
           snprintf(positive, sizeof positive, "-%c%s", flag[1], flag + strlen("-fno-")) <
               (int)sizeof positive &&
           matches_any(positive, list->flags);
}
