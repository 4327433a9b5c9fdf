# Fails if a C file includes a header from a layer that is not below its own.
# Usage: awk -f layers.awk tools/build_defs/layers.bzl FILE...

function folder_of(path) {
    sub("/[^/]*$", "", path)
    return path
}

function complain(problem) {
    print FILENAME ":" FNR ": " problem "; see " ARGV[1] > "/dev/stderr"
    failed = 1
}

FILENAME == ARGV[1] {
    if (/^[A-Z]+_LAYERS = /)
        list = $1
    if (/^    "[a-z_\/]+",$/) {
        split($0, parts, "\"")
        rank[parts[2]] = FNR
        list_of[parts[2]] = list
    }
    next
}

FNR == 1 && !(folder_of(FILENAME) in rank) {
    complain(folder_of(FILENAME) " is not a layer")
}

/^#include "(cache|wrapper)\// && folder_of(FILENAME) in rank {
    split($0, parts, "\"")
    own = folder_of(FILENAME)
    used = folder_of(parts[2])
    if (!(used in rank) || rank[used] > rank[own] ||
        (list_of[used] != "SHARED_LAYERS" && list_of[used] != list_of[own]))
        complain(own " may not include " parts[2])
}

END { exit failed }
