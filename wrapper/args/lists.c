/* The flags that need no row in the option table: those of one word, listed by what they do.
 *
 * A name that ends with = takes any value. Every list is sorted, and has a space after each name.
 * tests/hits/test_option_lists.py checks them against the lists that the compilers print. */
#include "wrapper/args/options.h"

#include "cache/util/paths.h"

/* They change code, diagnostics or what is linked, in the same way in any folder. */
static const char plain[] =
    "--config-system-dir= --config-user-dir= --end-no-unused-arguments --gcc-triple= "
    "--no-default-config --no-system-header-prefix= --pipe --shared --start-no-unused-arguments "
    "--static --stdlib= --system-header-prefix= --unwindlib= -Qn -Qy -Rpass-analysis= "
    "-Rpass-missed= -Rpass= -canonical-prefixes -cl-denorms-are-zero -export-dynamic "
    "-faapcs-bitfield-load -faapcs-bitfield-width -faarch64-jump-table-hardening "
    "-fabi-compat-version= -fabi-version= -faccess-control -faggressive-function-elimination "
    "-faggressive-loop-optimizations -falign-commons -fall-intrinsics -fall-virtual "
    "-fallocation-dce -fallow-editor-placeholders -fallow-parameterless-variadic-functions "
    "-fallow-runtime-check-skip-hot-cutoff= -fallow-unsupported -falt-external-templates "
    "-faltivec -faltivec-src-compat= -fanalyzer -fanalyzer-call-summaries -fanalyzer-checker= "
    "-fanalyzer-debug-text-art -fanalyzer-feasibility -fanalyzer-fine-grained "
    "-fanalyzer-show-duplicate-count -fanalyzer-show-events-in-system-headers "
    "-fanalyzer-state-merge -fanalyzer-state-purge -fanalyzer-suppress-followups "
    "-fanalyzer-transitivity -fanalyzer-undo-inlining -fanalyzer-verbose-edges "
    "-fanalyzer-verbose-state-changes -fanalyzer-verbosity= -fandroid-pad-segment -fapple-kext "
    "-fapple-link-rtlib -fapple-pragma-pack -fapplication-extension -fapprox-func "
    "-fargument-alias -fargument-noalias -fargument-noalias-anything -fargument-noalias-global "
    "-fasan-shadow-offset= -fasm-blocks -fassume-nothrow-exception-dtor "
    "-fassume-sane-operator-new -fassume-sane-operators-new-delete -fassume-unique-vtables "
    "-fassumptions -fasync-exceptions -fatomic-fine-grained-memory -fatomic-ignore-denormal-mode "
    "-fatomic-remote-memory -fauto-import -fauto-inc-dec -fautolink -fbacktrace "
    "-fbasic-block-address-map -fbasic-block-sections= -fbinutils-version= -fbit-tests "
    "-fblas-matmul-limit= -fborland-extensions -fbounds-check -fbranch-count-reg "
    "-fbranch-target-load-optimize -fbranch-target-load-optimize2 -fbtr-bb-exclusive "
    "-fbuilding-libgcc -fc++-abi= -fc++-static-destructors -fc++-static-destructors= "
    "-fcaller-saves -fcaret-diagnostics-max-lines= -fcf-runtime-abi= -fcheck-array-temporaries "
    "-fcheck-data-deps -fcheck-new -fcheck-pointer-bounds -fcheck= -fchecking -fchecking= "
    "-fchkp-check-incomplete-type -fchkp-check-read -fchkp-check-write "
    "-fchkp-first-field-has-own-bounds -fchkp-flexible-struct-trailing-arrays "
    "-fchkp-instrument-calls -fchkp-instrument-marked-only -fchkp-narrow-bounds "
    "-fchkp-narrow-to-innermost-array -fchkp-optimize -fchkp-store-bounds "
    "-fchkp-treat-zero-dynamic-size-as-infinite -fchkp-use-fast-string-functions "
    "-fchkp-use-nochk-string-functions -fchkp-use-static-bounds -fchkp-use-static-const-bounds "
    "-fchkp-use-wrappers -fchkp-zero-input-bounds-for-main -fcilkplus -fclang-abi-compat= "
    "-fcoarray= -fcode-hoisting -fcombine-stack-adjustments -fcompare-elim "
    "-fcomplete-member-pointers -fcomplex-arithmetic= -fconcepts-diagnostics-depth= -fconcepts-ts "
    "-fcond-mismatch -fconserve-space -fconstant-cfstrings -fconstant-string-class= "
    "-fconstexpr-backtrace-limit= -fconstexpr-cache-depth= -fconstexpr-fp-except "
    "-fconstexpr-loop-limit= -fcontract-assumption-mode= -fcontract-build-level= "
    "-fcontract-continuation-mode= -fcontract-mode= -fcontract-role= -fcontract-semantic= "
    "-fcontract-strict-declarations= -fcontracts -fconvergent-functions -fcoro-aligned-allocation "
    "-fcoroutines-ts -fcprop-registers -fcrash-diagnostics -fcrash-diagnostics-dir= "
    "-fcrash-diagnostics= -fcray-pointer -fcrossjumping -fcse-follow-jumps -fcse-skip-blocks "
    "-fcx-fortran-rules -fd-lines-as-code -fd-lines-as-comments -fdce -fdebug-default-version= "
    "-fdebug-info-for-profiling -fdebug-ranges-base-address -fdebug-types-section "
    "-fdeclone-ctor-dtor -fdeclspec -fdeduce-init-list -fdefault-inline -fdefer-pop "
    "-fdefine-target-os-macros -fdelayed-branch -fdelayed-template-parsing "
    "-fdelete-dead-exceptions -fdenormal-fp-math= -fdevirtualize-at-ltrans "
    "-fdevirtualize-speculatively -fdiagnostics-all-candidates -fdiagnostics-column-origin= "
    "-fdiagnostics-column-unit= -fdiagnostics-escape-format= -fdiagnostics-fixit-info "
    "-fdiagnostics-generate-patch -fdiagnostics-hotness-threshold= -fdiagnostics-json-formatting "
    "-fdiagnostics-minimum-margin-width= -fdiagnostics-misexpect-tolerance= "
    "-fdiagnostics-parseable-fixits -fdiagnostics-path-format= -fdiagnostics-plain-output "
    "-fdiagnostics-print-source-range-info -fdiagnostics-show-category= -fdiagnostics-show-cwe "
    "-fdiagnostics-show-highlight-colors -fdiagnostics-show-hotness -fdiagnostics-show-labels "
    "-fdiagnostics-show-line-numbers -fdiagnostics-show-location= "
    "-fdiagnostics-show-note-include-stack -fdiagnostics-show-path-depths "
    "-fdiagnostics-show-rules -fdiagnostics-show-template-tree -fdiagnostics-text-art-charset= "
    "-fdigraphs -fdirect-access-external-data -fdiscard-value-names -fdollar-ok "
    "-fdollars-in-identifiers -fdouble-square-bracket-attributes -fdse -fdwarf-directory-asm "
    "-fdwarf-exceptions -fearly-inlining -felide-type -feliminate-dwarf2-dups "
    "-feliminate-unused-debug-symbols -femit-all-decls -femit-class-debug-always "
    "-femit-compact-unwind-non-canonical -femit-dwarf-unwind= -femit-struct-debug-baseonly "
    "-femit-struct-debug-detailed= -femit-struct-debug-reduced -femulated-tls -fenable-matrix "
    "-fenforce-eh-specs -fenum-int-equiv -fescaping-block-tail-calls -fexperimental-isel "
    "-fexperimental-late-parse-attributes -fexperimental-library "
    "-fexperimental-new-constant-interpreter -fexperimental-new-pass-manager "
    "-fexperimental-openacc-macro-override -fexperimental-relative-c++-abi-vtables "
    "-fexperimental-sanitize-metadata= -fexperimental-strict-floating-point "
    "-fext-numeric-literals -fextend-arguments= -fextend-variable-liveness "
    "-fextend-variable-liveness= -fextended-identifiers -fextern-tls-init -fexternal-blas "
    "-fexternal-templates -ff2c -ffat-lto-objects -ffile-reproducible "
    "-ffine-grained-bitfield-accesses -ffinite-loops -ffixed-point -ffold-mem-offsets "
    "-ffold-simple-inlines -ffor-scope -fforce-addr -fforce-dwarf-frame -fforce-emit-vtables "
    "-fforce-enable-int128 -fforward-propagate -ffp-eval-method= -ffp-exception-behavior= "
    "-ffp-int-builtin-inexact -ffp-model= -ffpe-trap= -ffriend-injection -ffrontend-optimize "
    "-ffuchsia-api-level= -ffunction-cse -fgcse -fgcse-after-reload -fgcse-las -fgcse-lm "
    "-fgcse-sm -fglobal-isel -fgnat-encodings= -fgnu-inline-asm -fgnu-runtime -fgnu-tm "
    "-fgnuc-version= -fgraphite -fgraphite-identity -fguess-branch-probability -fguiding-decls "
    "-fhandle-exceptions -fhardcfr-check-exceptions -fhardcfr-check-noreturn-calls= "
    "-fhardcfr-check-returning-calls -fhardcfr-skip-leaf -fharden-compares "
    "-fharden-conditional-branches -fharden-control-flow-redundancy -fhardened "
    "-fheinous-gnu-extensions -fhoist-adjacent-loads -fhonor-infinities -fhonor-nans -fhonor-std "
    "-fhuge-objects -fif-conversion -fif-conversion2 -fignore-exceptions -fimmediate-escalation "
    "-fimplement-inlines -fimplicit-constexpr -fimplicit-inline-templates -fimplicit-module-maps "
    "-findirect-inlining -finhibit-size-directive -finit-character= -finit-global-zero "
    "-finit-integer= -finit-local-zero -finit-logical= -finit-real= -finline-atomics "
    "-finline-functions-called-once -finline-hint-functions -finline-max-stacksize= "
    "-finline-small-functions -finline-stringops -finline-stringops= "
    "-finstrument-function-entry-bare -finstrument-functions "
    "-finstrument-functions-after-inlining -finstrument-functions-exclude-function-list= "
    "-finstrument-functions-once -finteger-4-integer-8 -fintegrated-cc1 -fintegrated-objemitter "
    "-fipa-bit-cp -fipa-cp -fipa-cp-alignment -fipa-icf-functions -fipa-icf-variables "
    "-fipa-matrix-reorg -fipa-modref -fipa-pta -fipa-pure-const -fipa-ra -fipa-reference "
    "-fipa-reference-addressable -fipa-stack-alignment -fipa-strict-aliasing -fipa-struct-reorg "
    "-fipa-vrp -fira-algorithm= -fira-hoist-pressure -fira-loop-pressure -fira-region= "
    "-fira-share-save-slots -fira-share-spill-slots -fisolate-erroneous-paths-attribute "
    "-fisolate-erroneous-paths-dereference -fivopts -fkeep-gc-roots-live "
    "-fkeep-persistent-storage-variables -fkeep-static-consts -fkeep-static-functions "
    "-fknr-functions -flabels-ok -flang-info-include-translate -flang-info-include-translate-not "
    "-flang-info-include-translate= -flarge-source-files -flate-combine-instructions "
    "-fleading-underscore -flegacy-pass-manager -flimit-function-alignment -flimited-precision= "
    "-flive-patching -flive-patching= -flive-range-shrinkage -floop-block -floop-flatten "
    "-floop-interchange -floop-nest-optimize -floop-optimize -floop-parallelize-all "
    "-floop-strip-mine -floop-unroll-and-jam -flra-remat -flto-compression-level= -flto-jobs= "
    "-flto-odr-type-merging -flto-partition= -flto-partitions= -fmax-array-constructor= "
    "-fmax-identifier-length -fmax-include-depth= -fmax-stack-var-size= -fmax-subrecord-length= "
    "-fmax-tokens= -fmax-type-align -fmax-type-align= -fmerge-debug-strings "
    "-fmin-function-alignment= -fmodule-implicit-inline -fmodule-map-file= -fmodule-name= "
    "-fmodule-private -fmodules-decluse -fmodules-reduced-bmi -fmodules-strict-decluse "
    "-fmodulo-sched -fmodulo-sched-allow-regmoves -fmove-loop-invariants -fmove-loop-stores "
    "-fms-compatibility -fms-compatibility-version= -fms-define-stdc -fms-hotpatch "
    "-fms-memptr-rep= -fms-omit-default-lib -fms-runtime-lib= "
    "-fms-secure-hotpatch-functions-file= -fms-secure-hotpatch-functions-list= -fms-tls-guards "
    "-fms-volatile -fmsc-version= -fmudflap -fmudflapir -fmudflapth -fmultiflags "
    "-fnested-functions -fnew-abi -fnew-alignment= -fnew-infallible -fnew-inheriting-ctors "
    "-fnew-pass-manager -fnew-ttp-matching -fnext-runtime -fno_pch-validate-input-files-content "
    "-fnonansi-builtins -fnonnull-objects -fnothrow-opt -fnoxray-link-deps -fobjc-abi-version= "
    "-fobjc-arc -fobjc-arc-exceptions -fobjc-avoid-heapify-local-blocks "
    "-fobjc-convert-messages-to-runtime-calls -fobjc-disable-direct-methods-for-testing "
    "-fobjc-encode-cxx-class-template-spec -fobjc-exceptions -fobjc-infer-related-result-type "
    "-fobjc-legacy-dispatch -fobjc-link-runtime -fobjc-nonfragile-abi "
    "-fobjc-nonfragile-abi-version= -fobjc-runtime= -fobjc-sender-dependent-dispatch -fobjc-weak "
    "-fopenmp-extensions -fopenmp-implicit-rpath -fopenmp-target-simd-clone "
    "-fopenmp-target-simd-clone= -fopenmp-use-tls -fopenmp-version= -foperator-arrow-depth= "
    "-foptimize-register-move -foptimize-strlen -foptional-diags -fpack-derived -fpack-struct "
    "-fpack-struct= -fpascal-strings -fpcc-struct-return -fpch-instantiate-templates "
    "-fpch-validate-input-files-content -fpeephole -fpeephole2 -fpermitted-flt-eval-methods= "
    "-fplan9-extensions -fpointer-tbaa -fpredictive-commoning -fprefetch-loop-arrays "
    "-fpreserve-as-comments -fpretty-templates -fprintf-return-value -fprotect-parens "
    "-fptrauth-auth-traps -fptrauth-block-descriptor-pointers "
    "-fptrauth-calls -fptrauth-elf-got -fptrauth-function-pointer-type-discrimination "
    "-fptrauth-indirect-gotos -fptrauth-init-fini -fptrauth-init-fini-address-discrimination "
    "-fptrauth-intrinsics -fptrauth-objc-class-ro -fptrauth-objc-interface-sel -fptrauth-objc-isa "
    "-fptrauth-returns -fptrauth-type-info-vtable-pointer-discrimination "
    "-fptrauth-vtable-pointer-address-discrimination -fptrauth-vtable-pointer-type-discrimination "
    "-frandomize-layout-seed-file= -frandomize-layout-seed= -frange-check -frange-for-ext-temps "
    "-fraw-string-literals -freal-4-real-10 -freal-4-real-16 -freal-4-real-8 -freal-8-real-10 "
    "-freal-8-real-16 -freal-8-real-4 -frealloc-lhs -frecord-marker= -frecursive -free "
    "-freg-struct-return -fregister-global-dtors-with-atexit -fregmove "
    "-frelaxed-template-template-args -frename-registers -freorder-blocks-algorithm= "
    "-frepack-arrays -freroll-loops -frerun-cse-after-loop -frerun-loop-opt "
    "-freschedule-modulo-scheduled-loops -fropi -frtlib-add-rpath -frtlib-defaultlib -frtti-data "
    "-frwpi -fsafe-buffer-usage-suggestions -fsanitize-address-destructor= "
    "-fsanitize-address-field-padding= -fsanitize-address-globals-dead-stripping "
    "-fsanitize-address-outline-instrumentation -fsanitize-address-poison-custom-array-cookie "
    "-fsanitize-address-use-after-return -fsanitize-address-use-after-return= "
    "-fsanitize-address-use-odr-indicator -fsanitize-address-vcasan-lib "
    "-fsanitize-annotate-debug-info -fsanitize-annotate-debug-info= -fsanitize-blacklist "
    "-fsanitize-cfi-canonical-jump-tables -fsanitize-cfi-cross-dso "
    "-fsanitize-cfi-icall-experimental-normalize-integers "
    "-fsanitize-cfi-icall-generalize-pointers -fsanitize-coverage-stack-depth-callback-min= "
    "-fsanitize-coverage= -fsanitize-hwaddress-abi= -fsanitize-hwaddress-experimental-aliasing "
    "-fsanitize-ignorelist -fsanitize-kcfi-arity -fsanitize-link-c++-runtime "
    "-fsanitize-link-runtime -fsanitize-memory-param-retval -fsanitize-memory-track-origins "
    "-fsanitize-memory-track-origins= -fsanitize-memory-use-after-dtor -fsanitize-memtag-mode= "
    "-fsanitize-merge -fsanitize-merge= -fsanitize-minimal-runtime -fsanitize-sections= "
    "-fsanitize-skip-hot-cutoff= -fsanitize-stable-abi -fsanitize-stats -fsanitize-thread-atomics "
    "-fsanitize-thread-func-entry-exit -fsanitize-thread-memory-access -fsanitize-trap "
    "-fsanitize-trap= -fsanitize-undefined-ignore-overflow-pattern= "
    "-fsanitize-undefined-trap-on-error -fsched-critical-path-heuristic "
    "-fsched-dep-count-heuristic -fsched-group-heuristic -fsched-interblock "
    "-fsched-last-insn-heuristic -fsched-pressure -fsched-rank-heuristic -fsched-spec "
    "-fsched-spec-insn-heuristic -fsched-spec-load -fsched-spec-load-dangerous "
    "-fsched-stalled-insns -fsched-stalled-insns-dep -fsched-stalled-insns-dep= "
    "-fsched-stalled-insns= -fsched2-use-superblocks -fsched2-use-traces -fschedule-fusion "
    "-fsecond-underscore -fsection-anchors -fsee -fseh-exceptions -fsel-sched-pipelining "
    "-fsel-sched-pipelining-outer-loops -fsel-sched-reschedule-pipelined -fselective-scheduling "
    "-fselective-scheduling2 -fseparate-named-sections -fshow-overloads= -fshow-source-location "
    "-fshrink-wrap -fshrink-wrap-separate -fsign-zero -fsignaling-math -fsigned-bitfields "
    "-fsimd-cost-model= -fsingle-precision-constant -fsjlj-exceptions -fskip-odr-check-in-gmf "
    "-fspell-checking-limit= -fsplit-dwarf-inlining -fsplit-ivs-in-unroller -fsplit-loops "
    "-fsplit-lto-unit -fsplit-machine-functions -fsplit-paths -fsplit-stack -fsplit-wide-types "
    "-fsplit-wide-types-early -fsquangle -fssa-backprop -fssa-phiopt -fsso-struct= -fstack-arrays "
    "-fstack-limit -fstack-limit-register= -fstack-limit-symbol= -fstack-protector-explicit "
    "-fstack-reuse= -fstack-size-section -fstdarg-opt -fstore-merging -fstrength-reduce "
    "-fstrict-float-cast-overflow -fstrict-prototype -fstrict-return -fstrict-volatile-bitfields "
    "-fstrict-vtable-pointers -fstrong-eval-order -fstrong-eval-order= -fstrub= "
    "-fstruct-path-tbaa -fswift-async-fp= -fsymbol-partition= -fsync-libcalls -ftemp-file "
    "-fthis-is-variable -fthread-jumps -ftime-trace-granularity= -ftime-trace-verbose -ftracer "
    "-ftrack-macro-expansion -ftrack-macro-expansion= -ftrampoline-impl= -ftrampolines "
    "-ftrap-function= -ftrapv-handler= -ftree-bit-ccp -ftree-builtin-call-dce -ftree-ccp "
    "-ftree-ch -ftree-coalesce-inlined-vars -ftree-coalesce-vars -ftree-copy-prop "
    "-ftree-copyrename -ftree-cselim -ftree-dce -ftree-dominator-opts -ftree-dse -ftree-forwprop "
    "-ftree-fre -ftree-loop-distribute-patterns -ftree-loop-distribution -ftree-loop-if-convert "
    "-ftree-loop-if-convert-stores -ftree-loop-im -ftree-loop-ivcanon -ftree-loop-linear "
    "-ftree-loop-optimize -ftree-lrs -ftree-parallelize-loops= -ftree-partial-pre -ftree-phiprop "
    "-ftree-pre -ftree-pta -ftree-reassoc -ftree-salias -ftree-scev-cprop -ftree-sink -ftree-slsr "
    "-ftree-sra -ftree-store-ccp -ftree-store-copy-prop -ftree-switch-conversion "
    "-ftree-tail-merge -ftree-ter -ftree-vect-loop-version -ftree-vectorizer-verbose= -ftree-vrp "
    "-ftrivial-auto-var-init-max-size= -ftrivial-auto-var-init-stop-after= "
    "-funconstrained-commons -funderscoring -funified-lto -funique-basic-block-section-names "
    "-funique-section-names -funique-source-file-identifier= -funit-at-a-time -funreachable-traps "
    "-funroll-completely-grow-size -funsafe-loop-optimizations -funsigned-bitfields "
    "-funswitch-loops -fuse-cxa-get-exception-ptr -fuse-init-array -fuse-linker-plugin "
    "-fvalidate-ast-input-files-content -fvar-tracking-assignments-toggle -fvar-tracking-uninit "
    "-fvariable-expansion-in-unroller -fveclib= -fvect-cost-model -fvect-cost-model= "
    "-fverify-intermediate-code -fversion-loops-for-strides -fversion= "
    "-fvirtual-function-elimination -fvisibility-dllexport= -fvisibility-externs-dllimport= "
    "-fvisibility-externs-nodllstorageclass= -fvisibility-from-dllstorageclass "
    "-fvisibility-global-new-delete-hidden -fvisibility-global-new-delete= "
    "-fvisibility-inlines-hidden-static-local-var -fvisibility-ms-compat "
    "-fvisibility-nodllstorageclass= -fvpt -fvtable-gc -fvtable-thunks -fwasm-exceptions -fweak "
    "-fweb -fwhole-file -fwhole-program -fwhole-program-vtables -fwinx64-eh-unwindv2= "
    "-fwrapv-pointer -fwritable-strings -fxl-pragma-pack -fxray-always-emit-customevents "
    "-fxray-always-emit-typedevents -fxray-function-groups= -fxray-function-index "
    "-fxray-ignore-loops -fxray-instruction-threshold= -fxray-instrument "
    "-fxray-instrumentation-bundle= -fxray-link-deps -fxray-modes= "
    "-fxray-selected-function-group= -fxray-shared -fxref -fzee -fzero-init-padding-bits= "
    "-fzos-extensions -fzvector -gz -ibuiltininc -integrated-as -no-integrated-as -no-pthread "
    "-nogpuinc -nogpulib -nolibc -nostdlib++ -p -pg -shared-libasan -shared-libsan "
    "-static-libasan -static-libgfortran -static-libhwasan -static-liblsan -static-libquadmath "
    "-static-libsan -static-libtsan -static-libubsan -static-openmp -symbolic ";

/* They hash the source's path as it is spelled, or match it against patterns. */
static const char hashing_paths[] =
    "--warning-suppression-mappings= -fexperimental-sanitize-metadata-ignorelist= "
    "-finstrument-functions-exclude-file-list= -fpseudo-probe-for-profiling "
    "-fsanitize-blacklist= "
    "-fsanitize-coverage-allowlist= -fsanitize-coverage-ignorelist= -fsanitize-ignorelist= "
    "-fsanitize-system-blacklist= -fsanitize-system-ignorelist= "
    "-fsanitize-undefined-strip-path-components= -funique-internal-linkage-names "
    "-funique-source-file-names -fxray-always-instrument= -fxray-attr-list= "
    "-fxray-never-instrument= ";

/* With these, a comment or a blank can change the result. */
static const char reading_comments[] =
    "--trigraphs -fcomment-block-commands= -fparse-all-comments "
    "-fretain-comments-from-system-headers -ftabstop= -ftrigraphs -trigraphs ";

/* They write a file that is named after the output. */
static const char with_side_output[] =
    "-fcallgraph-info -fcallgraph-info= -fstack-usage -ftime-trace -ftime-trace= ";

/* They shape debug information, and some compilers turn it on for them. */
static const char debugging[] =
    "-gas-loc-support -gas-locview-support -gdbx -gdescribe-dies -gdwarf-aranges -gdwarf32 "
    "-gdwarf64 -gfull -ggdb0 -ggnu-pubnames -ginline-line-tables -ginline-points "
    "-ginternal-reset-location-views -gkey-instructions -gline-directives-only "
    "-gomit-unreferenced-methods -gpubnames -gsce -gsimple-template-names -gstatement-frontiers "
    "-gtemplate-alias -gused -gvariable-location-views -gvariable-location-views= ";

/* Patterns for the flags whose results may depend on the folder, or on how the command is typed. */
static const char *const tied[] = {
    /* Profiles and coverage. */
    "*profile* -fbranch-probabilities -fcodegen-data-* -fcondition-coverage -fcoverage-* "
    "-forder-file-* -ftest-coverage ",
    /* Modules and precompiled headers. */
    "*module* -fapinotes* -fbuild-session-* -fdeps-* -fpch-* -fswift-version-independent-apinotes ",
    /* Code for devices. */
    "-fcuda-* -fgpu-* -fhip-* -fnoopenmp-* -foffload* -fopenacc* -fopenmp-* -fsycl* -fuse-cuid= "
    "-gpulibc ",
    /* Dumps and reports. */
    "-fcompare-debug* -fdbg-cnt* -fdebug-pass-* -fdisable-* -fdump* -fenable-* -fira-verbose= "
    "-flto-report* -fmem-report* -fopt-info* -foptimization-record-* -fpost-ipa-mem-report "
    "-fpre-ipa-mem-report -fproc-stat-report* -freport-bug -fsave-optimization-record* "
    "-fsched-verbose= -fstats -ftime-report* ",
    /* They record or resolve a path, or record the command. */
    "-fcanon-prefix-map -fdepfile-entry= -fdiagnostics-absolute-paths -fdiagnostics-format= "
    "-fembed-* -fjmc -frecord-* -frepo -fthin-link-bitcode= -fthinlto-* -fverbose-asm "
    "-fvtable-verify= -fvtv-* -fworking-directory ",
    /* They change how the text is read or preprocessed. */
    "-fdebug-cpp -fdirectives-only -fexec-charset= -finput-charset= -fkeep-system-includes "
    "-fminimize-whitespace -fpreprocessed -frewrite-* -fshow-skipped-includes "
    "-fuse-line-directives -fwide-exec-charset= ",
    /* Other languages, and other jobs than compiling. */
    "-fada-spec-parent= -fast -fastcp -fastf -favor -fbootclasspath= -fcgl -fclangir -fclasspath= "
    "-fcompile-resource= -fdriver-only -fdx-* -fencoding= -fextdirs= -fgimple -fhelp* -fhlsl-* "
    "-fincremental-extensions -foutput-class-dir= -fp:* -fplugin-arg-* -frandom-seed -fself-test= "
    "-fspv-* -ftarget-help -fuse-lipo= -fversion ",
    /* Other forms of debug information. */
    "-gbtf -gcodeview* -gcoff* -gctf* -gdwarf-* -gembed-source -gen-* -gmodules "
    "-grecord-command-line -gsplit-dwarf* -gstabs* -gtoggle -guard:* -gvms* -gxcoff* -gz= ",
};

#define KIND(role, traits)                                                                         \
    { "", FORM_TOGGLE, role, TRAIT_RECORDED | TRAIT_ORDERED | (traits), "recorded" }

static const struct option plain_flag = KIND(ROLE_PLAIN, 0), tied_flag = KIND(ROLE_OPAQUE, 0);

static const struct {
    const char *names;
    struct option option;
} lists[] = {
    {plain, KIND(ROLE_PLAIN, 0)},
    {hashing_paths, KIND(ROLE_PLAIN, TRAIT_HASHES_PATHS)},
    {reading_comments, KIND(ROLE_PLAIN, TRAIT_COMMENTS)},
    {with_side_output, KIND(ROLE_PLAIN, TRAIT_SIDE_OUTPUT)},
    {debugging, KIND(ROLE_PLAIN, TRAIT_DEBUG)},
};

enum { LONGEST_NAME = 80 };

static bool has_name(const char *names, const char *name) {
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ' ') && at[length] == ' ')
            return true;
    return false;
}

static const struct option *find_name(const char *name) {
    for (size_t i = 0; i < COUNT(lists); i++)
        if (has_name(lists[i].names, name))
            return &lists[i].option;
    for (size_t i = 0; name[1] && strchr("fg", name[1]) && i < COUNT(tied); i++)
        if (matches_any(name, tied[i]))
            return &tied_flag;
    return NULL;
}

const struct option *option_find_listed(const char *word) {
    char name[LONGEST_NAME + 1] = "";
    size_t length = strcspn(word, "= ");
    length += word[length] == '=';
    if (length > LONGEST_NAME || word[length - (word[length - 1] == '=')] == ' ')
        return NULL;
    memcpy(name, word, length);
    if (!after_prefix(name, "-fno-") && !after_prefix(name, "-gno-"))
        return find_name(name);
    /* To turn a feature off ties a result to nothing. But clang takes some such flags for a -g. */
    memmove(name + 2, name + strlen("-fno-"), sizeof name - strlen("-fno-"));
    const struct option *positive = find_name(name);
    return !positive || (positive->traits & TRAIT_DEBUG) ? positive : &plain_flag;
}
