# shellcheck shell=bash
# The stages of tools/test that run the cmocka and pytest suites, plain and under sanitizers.

PYTEST_PACKAGES=(python3-pytest python3-pytest-xdist g++ clang lld libclang-rt-dev
    g++-arm-linux-gnueabihf cmake ninja-build strace util-linux procps git lmdb-utils time
    binutils-source xz-utils googletest zlib1g-dev clang-16 lld-16 llvm libomp-dev autoconf meson
    bazel-bootstrap bazel-bootstrap-source bazel-skylib default-jdk-headless libnetty-tcnative-jni
    openssl python3-grpcio python3-grpc-tools python3-zstandard libeigen3-dev bash-completion qemu-user man-db zsh
    dpkg-dev g++-aarch64-linux-gnu chromium bindfs fuse3 squashfs-tools erofs-utils e2fsprogs xfsprogs
    btrfs-progs)
# The tests look for these under out/conda/. On PATH they would hide the system's tools.
PYTEST_TOOLCHAINS=(ld64_x86_64 ld64_arm64 cctools libomp_arm64 clang9 dpcpp bazel)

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

# Puts ccache and nvcc, which some tests run, last on PATH.
provide_test_programs() {
    local name program
    for name in ccache nvcc; do
        if ! have "$name" && program=$(conda_program "$name"); then
            PATH=$PATH:$(dirname "$program")
        fi
    done
    have ccache || apt_install ccache
}

# A test whose toolchain could not be installed is skipped, and says which it needs.
provide_test_toolchains() {
    local name
    for name in "${PYTEST_TOOLCHAINS[@]}"; do
        conda_prefix "$name" >/dev/null
    done
}

# run_pytest OUT MARKERS [OPTION...]: runs the tests that MARKERS selects on the ccshim under OUT.
run_pytest() {
    local name="pytest with $1/bin/ccshim" log=$1/pytest.log python status
    apt_install "${PYTEST_PACKAGES[@]}"
    provide_test_programs
    provide_test_toolchains
    if ! python=$(system_python) || ! "$python" -c 'import pytest, xdist' 2>/dev/null; then
        skip "$name" "pytest or pytest-xdist is not installed"
        return
    fi
    CCSHIM_UNDER_TEST=$PWD/$1/bin/ccshim \
        "$python" -m pytest -n 2 -m "$2" "${@:3}" -r fEs --color=no --verbosity=-1 tests 2>&1 |
        tee "$log"
    status=${PIPESTATUS[0]}
    add_suite "$name" "$status" "$(pytest_total passed <"$log")" \
        "$(pytest_total 'failed|error' <"$log")" \
        $(($(pytest_total skipped <"$log") - $(pytest_inapplicable <"$log")))
}

stage_unit() {
    build unit-tests && run_cmocka out
}

stage_pytest() {
    build all && run_pytest out "$MARKERS" --every-slow="$SLOW_EVERY"
}

stage_sanitize() {
    build SANITIZE=1 all unit-tests || return
    run_cmocka out/sanitize
    run_pytest out/sanitize "$MARKERS and not slow" --every="$SANITIZE_EVERY"
}
