# shellcheck shell=bash
# Runs some stages of tools/test at the lowest priority, while the tests wait for timers and servers.

BACKGROUND_LOG=out/background.log
background=

# start_in_background ARGUMENT...: starts tools/test with these arguments.
start_in_background() {
    local session=()
    # Linux may share time between sessions first, and only then look at priorities.
    have setsid && session=(setsid)
    mkdir -p out
    IN_BACKGROUND=yes "${session[@]}" nice -n 19 tools/test "$@" </dev/null >"$BACKGROUND_LOG" 2>&1 &
    background=$!
    trap '[[ ! $background ]] || kill -- "-$background" 2>/dev/null || kill "$background"' EXIT
}

# Such a process leads a session of its own, whose share of time is set apart from its own priority.
if [[ ${IN_BACKGROUND:-} && -w /proc/$$/autogroup ]] && have setsid; then
    echo 19 2>/dev/null >"/proc/$$/autogroup"
fi

# Waits for those stages, shows what they printed, and adds their results to ours.
finish_background() {
    [[ $background ]] || return 0
    local line totals='^([0-9]+) passed, ([0-9]+) failed, ([0-9]+) skipped$'
    echo "== waiting for the other stages (at $SECONDS s)"
    wait "$background"
    background=
    if [[ ! $(tail -n 1 "$BACKGROUND_LOG") =~ $totals ]]; then
        cat "$BACKGROUND_LOG"
        fail "the stages in the background did not finish"
        return
    fi
    passed=$((passed + BASH_REMATCH[1]))
    failed=$((failed + BASH_REMATCH[2]))
    skipped=$((skipped + BASH_REMATCH[3]))
    # Its summary follows its last empty line.
    tac "$BACKGROUND_LOG" | sed '1,/^$/d' | tac
    while read -r line; do
        problems+=("$line")
    done < <(tac "$BACKGROUND_LOG" | sed -e 1d -e '/^$/,$d' | tac)
    echo "== done (at $SECONDS s)"
}
