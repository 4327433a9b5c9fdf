# shellcheck shell=bash
# The stages of tools/test that build ccshim another way: with Bazel, and for macOS.

BAZEL_PACKAGES=(libcmocka-dev bazel-bootstrap bazel-skylib)

# bazel_build_and_test NAME OFFLINE_FLAG BAZEL...: starts from nothing, in a copy of the tree. In
# place, //... would follow the bazel-* links that another version of Bazel has left. Optimizing
# would double the time, and the other stages cover that.
bazel_build_and_test() {
    local name=$1 offline=$2 root
    shift 2
    root=$(mktemp -d)
    mkdir "$root/tree"
    tar -c --exclude=./out --exclude=./.git --exclude='./bazel-*' --exclude=__pycache__ \
        --exclude={.mypy,.pytest,.ruff}_cache . | tar -x -C "$root/tree"
    # This also builds the targets that no test needs.
    check "$name" env -C "$root/tree" "$@" --batch --nohome_rc --output_user_root="$root/output" \
        --host_jvm_args=-XX:TieredStopAtLevel=1 --host_jvm_args=-XX:+UseSerialGC \
        test "$offline" ${BAZEL_FLAG:+"$BAZEL_FLAG"} ${IN_BACKGROUND:+--jobs=1} --copt=-O0 //...
    chmod -R u+w "$root"
    rm -rf "$root"
}

stage_bazel() {
    local bazel prefix
    install_for_build "${BAZEL_PACKAGES[@]}"
    if needs "bazel 4" bazel-4; then
        bazel_build_and_test "bazel 4" --experimental_repository_disable_download bazel-4
    fi

    if ! bazel=$(conda_program bazel); then
        skip "bazel 7" "$NEEDS_CONDA"
    elif [[ ! -d /usr/share/bazel/tools/skylib ]]; then
        skip "bazel 7" "Debian's bazel-skylib is not installed"
    else
        # conda-forge's Bazel runs only on its own Java and from the install base it came with.
        prefix=${bazel%/bin/bazel}
        # The install base may lie under /tmp, which this Bazel would hide from its tests.
        BAZEL_FLAG=--noincompatible_sandbox_hermetic_tmp \
            bazel_build_and_test "bazel 7" --config=offline "$bazel-real" --nosystem_rc \
            --server_javabase="$prefix/lib/jvm" \
            --install_base="$(echo "$prefix"/share/bazel/install/*/)"
    fi
}

# stub_library NAME FOLDER: a stub for macOS that exports what Debian's library of that name does.
stub_library() {
    local symbols
    symbols=$(nm -D --defined-only --without-symbol-versions "$(gcc -print-file-name="lib$1.so")" |
        awk '$2 != "A" && $3 !~ /^_/ { printf "%s_%s", separator, $3; separator = ", " }')
    printf '%s\n' '--- !tapi-tbd' 'tbd-version: 4' 'targets: [ arm64-macos ]' \
        "install-name: /opt/homebrew/lib/lib$1.dylib" 'exports:' '  - targets: [ arm64-macos ]' \
        "    symbols: [ $symbols ]" '...' >"$2/lib$1.tbd"
}

# Builds both programs as the Makefile would on a Mac. zig brings macOS's headers and the list of
# what libSystem exports, Apple's linker links, and Debian's libraries stand in for Homebrew's.
stage_macos() {
    local zig linker name brew=out/macos/homebrew sdk=out/macos/sdk
    install_for_build clang-16
    if ! zig=$(conda_prefix zig) || ! linker=$(conda_prefix ld64_arm64); then
        skip "build for macOS" "$NEEDS_CONDA"
        return
    fi
    # Only the libraries' headers, so that one which macOS lacks is not found among Linux's.
    mkdir -p "$brew/include" "$brew/lib" "$sdk/usr/lib"
    cp -p /usr/include/{lmdb,zstd*,xxhash,ini,jansson*,uthash}.h "$brew/include"
    cp -rp /usr/include/{openssl,grpc,protobuf-c} /usr/include/*-linux-gnu/{openssl,curl} \
        "$brew/include"
    for name in lmdb zstd inih jansson crypto grpc gpr protobuf-c curl; do
        stub_library "$name" "$brew/lib"
    done
    for name in System pthread; do
        cp "$zig/lib/zig/libc/darwin/libSystem.tbd" "$sdk/usr/lib/lib$name.tbd"
    done
    local make=(make -s -k -j"$(cores)" OUT=out/macos SYSTEM=Darwin HOMEBREW_PREFIX="$brew")
    # shellcheck disable=SC2016 # make expands it
    ZIG_GLOBAL_CACHE_DIR=$PWD/out/macos/zig ZIG_LOCAL_CACHE_DIR=$PWD/out/macos/zig \
        check "compile for macOS" "${make[@]}" -f Makefile -f - objects CFLAGS=-O1 \
        CC="'$zig/bin/zig' cc -target aarch64-macos" <<<'objects: $(OBJECTS) $(AGENT_OBJECTS)' ||
        return
    check "link for macOS" "${make[@]}" CC="clang-16 --target=arm64-apple-macos15 -isysroot $sdk" \
        LDFLAGS="-mlinker-version=956 --ld-path='$(echo "$linker"/bin/*-ld)'"
}
