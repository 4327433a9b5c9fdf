# shellcheck shell=bash
# The stages of tools/test that run the cmocka and pytest suites, plain and under sanitizers.

QUICK_PACKAGES=(python3-pytest python3-pytest-xdist g++ gfortran clang clang-16 lld libclang-rt-dev
    g++-arm-linux-gnueabihf strace util-linux procps git)
PYTEST_PACKAGES=("${QUICK_PACKAGES[@]}" cmake ninja-build lmdb-utils time
    binutils-source xz-utils googletest zlib1g-dev lld-16 clang-tools-16 llvm libomp-dev autoconf meson
    bazel-bootstrap bazel-bootstrap-source bazel-skylib default-jdk-headless libnetty-tcnative-jni
    openssl python3-grpcio python3-grpc-tools python3-zstandard libeigen3-dev bash-completion qemu-user man-db zsh
    dpkg-dev g++-aarch64-linux-gnu chromium bindfs fuse3 squashfs-tools erofs-utils e2fsprogs xfsprogs
    btrfs-progs ntfs-3g gdb tcc musl-tools nginx-light runsc hipcc python3-{pip,setuptools-whl,wheel-whl,venv,build}
    python3-wheel debootstrap)
# The tests look for these under out/conda/. On PATH they would hide the system's tools.
PYTEST_TOOLCHAINS=(ld64_x86_64 ld64_arm64 cctools libomp_arm64 clang9 dpcpp bazel ccache zig gxx clangxx
    cmake make mold uv bazel9 gxx15 minio)
# Only tests marked long use these.
LONG_TOOLCHAINS=(torch nvcc12 seaweedfs)

# What `tools/test quick` runs: under 120 s of CPU time. With any seed it must need only
# QUICK_PACKAGES and ccache.
QUICK_TESTS=(
    tests/bazel/test_{rc_files,sandboxes}.py
    tests/cli/test_{commands,settings,why}.py
    tests/differential
    tests/fallback/test_remembering.py
    tests/faults/test_leftovers.py::test_a_kill_on_a_local_disk
    tests/generated
    tests/governor/test_budget.py
    tests/hits/test_{checkouts,harmless_changes,look_alikes,verify}.py
    tests/install/test_links.py
    tests/mend/test_{docs,user_rules}.py
    tests/observer/test_{effects,without_seccomp}.py
    tests/store/test_damage.py
    tests/sycl/test_computecpp.py
    tests/wrapper/test_{invocation,transparency}.py
)
# Leaves out the few parameters in those files that need nvcc, conda's compilers or a remote server.
QUICK_KEYWORDS='not nvcc and not (histories and (remote or conda))'

# build MAKE_ARGUMENT...: false unless the build worked.
build() {
    install_for_build libcmocka-dev
    needs "make $*" make cc && check "make $*" make -s -j"$(cores)" "$@"
}

# run_cmocka OUT: runs the program of each tests/unit/*_test.c, as built under OUT.
run_cmocka() {
    local source program output status
    for source in tests/unit/*_test.c; do
        program=$1/unit/$(basename "$source" .c)
        output=$(CMOCKA_MESSAGE_OUTPUT=stdout timeout 300 "$program" 2>&1)
        status=$?
        if ((status)) || [[ $output == *'[  SKIPPED ]'* ]]; then
            echo "$output"
        fi
        add_suite "$program" "$status" "$(grep -cF '[       OK ]' <<<"$output")" \
            "$(cmocka_total FAILED <<<"$output")" "$(cmocka_total SKIPPED <<<"$output")"
    done
}

# cmocka_total WORD: sums, over the groups on stdin, the tests that ended as WORD.
cmocka_total() {
    awk -v word="$1" '$2 == word && /listed below:$/ { n += $(NF - 3) } END { print n + 0 }'
}

# pytest_total PATTERN: sums the counts that the last line on stdin gives for PATTERN.
pytest_total() {
    tail -n 1 | grep -oE "[0-9]+ ($1)" | awk '{ n += $1 } END { print n + 0 }'
}

# Counts the tests on stdin that cannot apply under ASan, and say so. The plain pass runs them.
pytest_inapplicable() {
    awk -F '[][]' '/^SKIPPED .*: AddressSanitizer / { n += $2 } END { print n + 0 }'
}

provide_toolchains() {
    local name toolchains=("${PYTEST_TOOLCHAINS[@]}")
    [[ $MARKERS == 'not long' ]] || toolchains+=("${LONG_TOOLCHAINS[@]}")
    for name in "${toolchains[@]}"; do
        conda_prefix "$name" >/dev/null
    done
}

# Installs all that the tests use. A test whose tool could not be installed is skipped, and names it.
provide_test_tools() {
    local name program
    alongside provide_toolchains apt_install "${PYTEST_PACKAGES[@]}"
    # These go last on PATH.
    for name in ccache nvcc; do
        if ! have "$name" && program=$(conda_program "$name"); then
            PATH=$PATH:$(dirname "$program")
        fi
    done
    have ccache || apt_install ccache
}

# Each stage runs make again, and reports what failed.
build_ahead() {
    make -s -j"$(cores)" all unit-tests && make -s -j"$(cores)" SANITIZE=1 all unit-tests
} >/dev/null 2>&1

# run_pytest OUT MARKERS ARGUMENT...: runs the tests that MARKERS, KEYWORDS and pytest's ARGUMENTs
# select, on the ccshim under OUT.
run_pytest() {
    local name="pytest with $1/bin/ccshim" log=$1/pytest.log python status
    if ! python=$(system_python) || ! "$python" -c 'import pytest, xdist' 2>/dev/null; then
        skip "$name" "pytest or pytest-xdist is not installed"
        return
    fi
    CCSHIM_UNDER_TEST=$PWD/$1/bin/ccshim \
        "$python" -m pytest -n 2 -m "$2" -k "$KEYWORDS" "${@:3}" \
        -r fEs --durations=15 --color=no --verbosity=-1 2>&1 | tee "$log"
    status=${PIPESTATUS[0]}
    add_suite "$name" "$status" "$(pytest_total passed <"$log")" \
        "$(pytest_total 'failed|error' <"$log")" \
        $(($(pytest_total skipped <"$log") - $(pytest_inapplicable <"$log")))
}

stage_unit() {
    build unit-tests && run_cmocka out
}

stage_quick() {
    build all unit-tests || return
    run_cmocka out
    apt_install "${QUICK_PACKAGES[@]}"
    have ccache || apt_install ccache
    if [[ $KEYWORDS ]]; then
        run_pytest out "$MARKERS" tests
    else
        KEYWORDS=$QUICK_KEYWORDS run_pytest out 'not slow and not long' "${QUICK_THINNING[@]}" \
            "${QUICK_TESTS[@]}"
    fi
}

stage_pytest() {
    build all || return
    provide_test_tools
    run_pytest out "$MARKERS" "${PYTEST_THINNING[@]}" tests
}

stage_sanitize() {
    build SANITIZE=1 all unit-tests || return
    run_cmocka out/sanitize
    provide_test_tools
    run_pytest out/sanitize "$MARKERS and not slow" "${SANITIZE_THINNING[@]}" tests
}
