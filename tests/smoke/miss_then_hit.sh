#!/usr/bin/env bash
# Drives the programs that Bazel built through misses and hits, against the bare compiler.
# Usage: miss_then_hit.sh CCSHIM CCSHIM_CC
set -euo pipefail

ccshim=$PWD/$1
ccshim_cc=$PWD/$2
export CCSHIM_DIR=$TEST_TMPDIR/cache CCSHIM_CC=cc
mkdir "$TEST_TMPDIR/project"
cd "$TEST_TMPDIR/project"

# expect HITS MISSES COMMAND...: COMMAND gives the bare compiler's object and these totals.
expect() {
    local hits=$1 misses=$2 stats
    shift 2
    cc -c answer.c -o answer.o
    mv answer.o ../bare.o
    "$@" -c answer.c -o answer.o
    cmp answer.o ../bare.o
    rm answer.o
    stats=$("$ccshim" stats --json)
    if ! [[ $stats =~ \"hits\":\ *${hits}[^0-9] && $stats =~ \"misses\":\ *${misses}[^0-9] ]]; then
        echo "expected $hits hits and $misses misses after '$*', got: $stats" >&2
        exit 1
    fi
}

echo '#define ANSWER 42' >answer.h
printf '#include "answer.h"\nint answer(void) { return ANSWER; }\n' >answer.c
expect 0 1 "$ccshim" cc
expect 1 1 "$ccshim" cc
expect 2 1 "$ccshim_cc"

echo '#define ANSWER 43' >answer.h
expect 2 2 "$ccshim" cc
