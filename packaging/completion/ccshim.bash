# shellcheck shell=bash
# bash completion for ccshim. It works with or without the bash-completion package.

_ccshim_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_ccshim_offer_compilers() {
    local name
    while read -r name; do
        case $name in
        cc | c++ | *-cc | *-c++ | *gcc* | *g++* | clang | clang-[0-9]* | nvcc | icx | icpx)
            COMPREPLY+=("$name")
            ;;
        esac
    done < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
}

# _ccshim_wrapped INDEX: completes the command line whose compiler is that word.
_ccshim_wrapped() {
    if ((COMP_CWORD == $1)); then
        _ccshim_offer_compilers
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    fi
}

_ccshim() {
    local word=${COMP_WORDS[COMP_CWORD]}
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _ccshim_offer -W 'stats why explain suggest rules config doctor verify trim clear export
            import seed agent bazel-init report --help --version'
        _ccshim_offer_compilers
        return
    fi
    case ${COMP_WORDS[1]} in
    stats) _ccshim_offer -W '--json --zero' ;;
    suggest | rules | config | verify | trim | clear | why | report | import) ;;
    export) [[ $word != -* ]] || _ccshim_offer -W --since ;;
    seed) ((COMP_CWORD > 2)) || _ccshim_offer -W --since ;;
    doctor) _ccshim_offer_compilers ;;
    agent)
        if ((COMP_CWORD == 2)); then
            _ccshim_offer -W 'start stop status flush --json'
        elif [[ ${COMP_WORDS[2]} == status ]]; then
            _ccshim_offer -W --json
        elif [[ ${COMP_WORDS[2]} == --json ]]; then
            _ccshim_offer -W status
        fi
        ;;
    bazel-init) _ccshim_offer -W '--undo --no-check --wrappers --keep-keys' ;;
    explain)
        ((COMP_CWORD > 2)) || _ccshim_offer -W --json
        if [[ ${COMP_WORDS[2]} != -* ]]; then
            _ccshim_wrapped 2
        elif ((COMP_CWORD > 2)); then
            _ccshim_wrapped 3
        fi
        ;;
    *) _ccshim_wrapped 1 ;;
    esac
    # With no offer, bash falls back on file names. Some commands take none, or only a folder.
    case ${COMP_WORDS[1]} in
    stats | suggest | rules | config | verify | trim | clear | seed | agent) compopt +o default ;;
    bazel-init)
        [[ $word == -* ]] || COMPREPLY=()
        compopt +o default -o dirnames
        ;;
    esac 2>/dev/null
    return 0
}

complete -o default -F _ccshim ccshim
