# shellcheck shell=bash
# Debian's static libraries for one architecture, under out/libraries/. They come from the sources
# that apt is set up with, and the system's dpkg is left alone. Source setup.sh first.

STATIC_PACKAGES=(liblmdb-dev libzstd-dev libxxhash-dev libinih-dev libjansson-dev uthash-dev
    libssl-dev libprotobuf-c-dev libgrpc-dev libabsl-dev libre2-dev libc-ares-dev zlib1g-dev
    libnghttp2-dev)

# Debian's libcurl needs Kerberos, which has no static library, so one for HTTP alone is built.
# With no certificates of its own, it asks OpenSSL for them: see packaging/static_agent.c.
# Its check of poll() cannot run in a cross build, and select() fails with many open files.
CURL_OPTIONS=(-DCMAKE_BUILD_TYPE=MinSizeRel -DBUILD_SHARED_LIBS=OFF -DBUILD_CURL_EXE=OFF
    -DBUILD_TESTING=OFF -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DUSE_NGHTTP2=ON -DUSE_LIBIDN2=OFF
    -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF -DCURL_ZLIB=OFF -DCURL_BROTLI=OFF -DCURL_ZSTD=OFF
    -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none -DCURL_CA_FALLBACK=ON -DHAVE_POLL_FINE=1)

# choose_architecture amd64|arm64: sets what the other functions use, and LIBRARY_FLAGS for make.
choose_architecture() {
    ARCHITECTURE=$1
    case $1 in
    amd64) TRIPLE=x86_64-linux-gnu ;;
    arm64) TRIPLE=aarch64-linux-gnu ;;
    *) echo "Static programs can be built for amd64 and arm64, not for $1" >&2 && return 1 ;;
    esac
    LIBRARIES=out/libraries/$1
    # shellcheck disable=SC2034 # for the caller
    LIBRARY_FLAGS=(CC="$TRIPLE-gcc" LDFLAGS="-L$LIBRARIES/usr/lib/$TRIPLE"
        CPPFLAGS="-isystem $LIBRARIES/usr/include -isystem $LIBRARIES/usr/include/$TRIPLE")
}

# The machine's sources, each with its source packages.
copy_apt_sources() {
    local list parts
    eval "$(apt-config shell list Dir::Etc::sourcelist/f parts Dir::Etc::sourceparts/d)"
    find "$list" "$parts" -name '*.list' -exec sed -E 's/^\s*deb(\s.*)/&\ndeb-src\1/' {} + \
        >"$1/all.list" 2>/dev/null || true
    find "$parts" -name '*.sources' -exec sed -sE -e 's/^Types:.*/Types: deb deb-src/' -e "\$G" {} + \
        >"$1/all.sources"
}

# private_apt FOLDER ARGUMENT...: apt-get for $ARCHITECTURE, with its state and downloads in FOLDER.
private_apt() {
    local state=$PWD/$1
    local apt=(apt-get -qq -o APT::Architecture="$ARCHITECTURE" -o APT::Architectures::="$ARCHITECTURE"
        -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts="$state/sources"
        -o Dir::State::lists="$state/lists" -o Dir::State::status="$state/status"
        -o Dir::Cache="$state/cache" -o APT::Sandbox::User="$(id -un)")
    if [[ ! -d $state ]]; then
        mkdir -p "$state"/{sources,lists/partial,cache/archives/partial}
        : >"$state/status"
        copy_apt_sources "$state/sources"
        # One unreachable source fails the update, though the others may have all that is needed.
        "${apt[@]}" update 2>"$state/update.log" || true
    fi
    (cd "$state" && "${apt[@]}" "${@:2}" >&2) || { cat "$state/update.log" >&2 && false; }
}

# keep_licence SOURCE VERSION FILE [NAME]: with the common licences that Debian's file only points to.
keep_licence() {
    local name
    mkdir -p "$LIBRARIES/licences"
    { printf 'From the Debian source package %s, version %s.\n\n' "$1" "$2" && cat "$3"; } \
        >"$LIBRARIES/licences/${4:-$1}.txt"
    for name in /usr/share/common-licenses/*; do
        if grep -qF "$name" "$3"; then
            cat "$name" >"$LIBRARIES/licences/common-${name##*/}.txt"
        fi
    done
}

# shellcheck disable=SC2016 # dpkg expands it
SOURCE_FORMAT='${source:Package} ${source:Version}\n'

unpack_package() {
    local doc=$LIBRARIES/usr/share/doc/$1 state=$LIBRARIES/apt source version
    dpkg-deb -x "$state/$1"_*.deb "$LIBRARIES"
    if [[ -L $doc && ! -e $doc/copyright ]]; then
        private_apt "$state" download "$(readlink "$doc")"
        dpkg-deb -x "$state/$(readlink "$doc")"_*.deb "$LIBRARIES"
    fi
    read -r source version < <(dpkg-deb -W --showformat="$SOURCE_FORMAT" "$state/$1"_*.deb)
    keep_licence "$source" "$version" "$doc/copyright"
}

unpack_libraries() {
    local package
    grep -qsxF "${STATIC_PACKAGES[*]}" "$LIBRARIES/.unpacked" && return
    echo "Unpacking ${STATIC_PACKAGES[*]} for $ARCHITECTURE in $LIBRARIES" >&2
    rm -rf "$LIBRARIES"
    private_apt "$LIBRARIES/apt" download "${STATIC_PACKAGES[@]}"
    for package in "${STATIC_PACKAGES[@]}"; do
        unpack_package "$package"
    done
    find "$LIBRARIES/usr/lib" -name '*.so*' -delete
    rm -rf "$LIBRARIES/apt"
    echo "${STATIC_PACKAGES[*]}" >"$LIBRARIES/.unpacked"
}

build_curl() {
    local work=$LIBRARIES/curl root=$PWD/$LIBRARIES
    grep -qsxF -- "${CURL_OPTIONS[*]}" "$LIBRARIES/.curl" && return
    echo "Building Debian's libcurl for $ARCHITECTURE in $work" >&2
    rm -rf "$work"
    private_apt "$work" source --download-only curl
    dpkg-source -q --no-check -x "$work"/curl_*.dsc "$work/source" >&2
    if ! {
        env -u CFLAGS -u CPPFLAGS -u LDFLAGS cmake -S "$work/source" -B "$work/build" \
            "${CURL_OPTIONS[@]}" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER="$TRIPLE-gcc" \
            -DCMAKE_C_FLAGS="-isystem '$root/usr/include/$TRIPLE'" -DCMAKE_FIND_ROOT_PATH="$root" \
            -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY &&
            cmake --build "$work/build" --target libcurl -j "$(cores)"
    } >"$work/log" 2>&1; then
        echo "libcurl could not be built: see $work/log" >&2
        return 1
    fi
    cp "$work/build/lib/libcurl.a" "$LIBRARIES/usr/lib/$TRIPLE/"
    cp -r "$work/source/include/curl" "$LIBRARIES/usr/include/"
    keep_licence curl "$(dpkg-parsechangelog -l "$work/source/debian/changelog" -S Version)" \
        "$work/source/debian/copyright"
    rm -rf "$work"
    echo "${CURL_OPTIONS[*]}" >"$LIBRARIES/.curl"
}

# The C and C++ libraries are the compiler's own.
keep_runtime_licences() {
    local name package source version
    for name in glibc:libc.a gcc:libstdc++.a; do
        package=$(dpkg-query -S "$(realpath "$("$TRIPLE-gcc" -print-file-name="${name#*:}")")")
        package=${package%%:*}
        read -r source version < <(dpkg-query -W -f "$SOURCE_FORMAT" "$package")
        keep_licence "$source" "$version" "/usr/share/doc/$package/copyright" "${name%:*}"
    done
}
