# shellcheck shell=bash
# Installs what the commands in tools/ need. Source it from the repository's root.
# Debian's packages go to the system; conda-forge's go under out/conda/, if micromamba is there.

# Exact versions, so that a new release's new checks cannot fail an old commit.
declare -A CONDA_PACKAGES=(
    [bazel]=bazel=7.7.1
    [bazel9]=bazel=9.0.0
    [buildifier]=buildifier=8.5.1
    [ccache]=ccache=4.14
    [cctools]=cctools_osx-64=1030.6.3
    [clang9]='clang=9.0.0=default*'
    [clangxx]='clangxx=21.1.8=default_cfg*'
    [cmake]=cmake=4.4.4
    [cutlass]=cutlass=4.3.5
    [dpcpp]=dpcpp_linux-64=2025.3.2
    [gxx]=gxx_linux-64=14.3.0
    [gxx15]=gxx_linux-64=15.2.0
    [ld64_arm64]=ld64_osx-arm64=956.6
    [ld64_x86_64]=ld64_osx-64=956.6
    [libomp_arm64]=llvm-openmp=22.1.0
    [make]=make=4.4.1
    [minio]=minio-server=2025.01.20.14.49.07
    [mold]=mold=2.40.4
    [nvcc]=cuda-nvcc=13.0
    [nvcc12]=cuda-nvcc-impl=12.9.86
    [ruff]=ruff=0.16.9
    [seaweedfs]=seaweedfs=4.18
    [torch]=pytorch-cpu=2.14.1
    [uv]=uv=0.12.21
    [zig]=zig=0.15.2
)
# The packages that are for another system than this one.
declare -A CONDA_PLATFORMS=([libomp_arm64]=osx-arm64)

have() {
    command -v "$1" >/dev/null
}

# alongside FUNCTION COMMAND...: runs both at once, the first in a subshell, and waits for both.
alongside() {
    # A background job would ignore Ctrl-C.
    (
        trap 'exit 130' INT
        "$1"
    ) &
    local job=$!
    "${@:2}"
    wait "$job"
}

# apt_install PACKAGE...: installs those that are missing. Fails, saying which, where it cannot.
apt_install() {
    if ! have apt-get; then
        echo "No apt-get here; relying on your system's equivalents of: $*" >&2
        return 1
    fi
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) != installed ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "Installing ${missing[*]}" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update >&2 || true
    if ! "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null; then
        echo "Could not install ${missing[*]}; run apt-get install on them as root" >&2
        return 1
    fi
}

# install_for_build [PACKAGE...]: installs what compiling ccshim needs, and these besides.
install_for_build() {
    apt_install gcc make libc6-dev liblmdb-dev libzstd-dev libxxhash-dev libinih-dev \
        libjansson-dev uthash-dev libssl-dev libcurl4-openssl-dev libgrpc-dev libprotobuf-c-dev \
        protobuf-c-compiler "$@"
}

# conda_prefix NAME: prints out/conda/PACKAGE-VERSION in full, installing NAME there if need be.
conda_prefix() {
    local spec=${CONDA_PACKAGES[$1]} platform=${CONDA_PLATFORMS[$1]:-} package version
    IFS='=' read -r package version _ <<<"$spec"
    local prefix=$PWD/out/conda/$package-$version
    if [[ ! -e $prefix/.complete ]]; then
        have micromamba || return 1
        echo "Installing $spec in $prefix" >&2
        rm -rf "$prefix"
        # A package for macOS is installed only where the solver is told a version of macOS.
        CONDA_OVERRIDE_OSX=${platform:+11.0} micromamba create -q -y -p "$prefix" \
            --override-channels -c conda-forge ${platform:+--platform "$platform"} "$spec" >&2 ||
            return 1
        touch "$prefix/.complete"
    fi
    echo "$prefix"
}

# conda_program NAME: prints the path of conda-forge's NAME, installing it first if need be.
conda_program() {
    local prefix
    prefix=$(conda_prefix "$1") && echo "$prefix/bin/$1"
}

# pinned_program NAME: as conda_program, or else whichever NAME is on PATH.
pinned_program() {
    conda_program "$1" || command -v "$1"
}

# Prints the Python that sees Debian's modules, which the first on PATH may not.
system_python() {
    command -v /usr/bin/python3 || command -v python3
}

cores() {
    nproc 2>/dev/null || getconf _NPROCESSORS_ONLN
}
