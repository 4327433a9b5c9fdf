# shellcheck shell=bash
# Counts results for tools/test. With CI=true a skip is a failure.

passed=0 failed=0 skipped=0
problems=()

pass() {
    passed=$((passed + 1))
    echo "ok    $1"
}

# fail NAME [COUNT]
fail() {
    failed=$((failed + ${2:-1}))
    problems+=("FAIL  $1")
    echo "FAIL  $1"
}

# skip NAME REASON [COUNT]
skip() {
    if [[ ${CI:-} == true ]]; then
        fail "$1: $2 (CI allows no skip)" "${3:-1}"
    else
        skipped=$((skipped + ${3:-1}))
        problems+=("skip  $1: $2")
        echo "skip  $1: $2"
    fi
}

# needs NAME PROGRAM...: skips NAME, and is false, unless every PROGRAM is there.
needs() {
    local name=$1 program
    shift
    for program; do
        if ! command -v "$program" >/dev/null; then
            skip "$name" "$program is not installed"
            return 1
        fi
    done
}

# check NAME COMMAND...: one result, which is also its status. Shows the output of a failure.
check() {
    local name=$1 output
    shift
    needs "$name" "$1" || return
    if output=$("$@" 2>&1); then
        pass "$name"
    else
        echo "$output"
        fail "$name"
        return 1
    fi
}

# add_suite NAME STATUS PASSED FAILED SKIPPED: the results of a program that runs many tests.
add_suite() {
    local name=$1 status=$2 good=$3 bad=$4 left_out=$5
    passed=$((passed + good))
    ((left_out == 0)) || skip "$name" "$left_out skipped, for the reasons it printed" "$left_out"
    if ((bad)); then
        fail "$name: $bad failed" "$bad"
    elif ((status)); then
        fail "$name: exit status $status"
    elif ((good + left_out == 0)); then
        fail "$name: ran no test"
    else
        echo "ok    $name ($good)"
    fi
}

# Prints the closing line, and is false if anything failed.
summarize() {
    echo
    ((${#problems[@]} == 0)) || printf '%s\n' "${problems[@]}"
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}
