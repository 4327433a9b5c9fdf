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

stage_macos() {
    local zig headers=out/macos/include
    install_for_build
    if ! zig=$(pinned_program zig); then
        skip "compile for macOS" "$NEEDS_CONDA"
        return
    fi
    # Only the libraries' headers, so that one which macOS lacks is not found among Linux's.
    mkdir -p "$headers"
    cp -p /usr/include/{lmdb,zstd*,xxhash,ini,jansson*,uthash}.h "$headers"
    cp -rp /usr/include/openssl /usr/include/*-linux-gnu/openssl "$headers"
    # shellcheck disable=SC2016 # make expands it
    ZIG_GLOBAL_CACHE_DIR=$PWD/out/macos/zig ZIG_LOCAL_CACHE_DIR=$PWD/out/macos/zig \
        check "compile for macOS" make -s -k -j"$(cores)" -f Makefile -f - objects OUT=out/macos \
        CC="'$zig' cc -target aarch64-macos" CFLAGS=-O1 CPPFLAGS="-isystem $headers" \
        <<<'objects: $(OBJECTS)'
}
