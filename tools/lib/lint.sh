# shellcheck shell=bash
# The lint stage of tools/test: layout and static checks for every language in the repository.

LINT_PACKAGES=(libcmocka-dev clang-format clang-tidy shellcheck mypy)

# Prints every file of ours, tracked or not, so that a tree without git is checked too.
own_files() {
    find . \( -path ./out -o -name .git -o -name '.*_cache' -o -name __pycache__ \) -prune \
        -o -type f \( "$@" \) -print | sort
}

shell_scripts() {
    local file
    while read -r file; do
        if [[ $file == *.sh ]] || head -n 1 "$file" | grep -qaE '^#!.*[ /](ba)?sh$'; then
            echo "$file"
        fi
    done < <(own_files -name '*.sh' -o -perm -u+x)
}

lint_c() {
    local files flags
    mapfile -t files < <(own_files -name '*.[ch]')
    check clang-format clang-format --dry-run --Werror "${files[@]}"

    needs clang-tidy clang-tidy make || return
    check "make generated" make -s generated || return
    # shellcheck disable=SC2016 # make expands it
    read -ra flags < <(make -s -f Makefile -f - flags <<<'flags: ; @echo $(FLAGS)')
    check clang-tidy xargs -P "$(cores)" -I {} clang-tidy --quiet {} -- "${flags[@]}" \
        -Xclang -analyzer-config -Xclang "max-nodes=$ANALYZER_STEPS" \
        < <(own_files -name '*.c')
}

lint_shell() {
    local files
    mapfile -t files < <(shell_scripts)
    check shellcheck shellcheck --external-sources "${files[@]}"
}

lint_bazel() {
    local files buildifier
    if ! buildifier=$(pinned_program buildifier); then
        skip buildifier "$NEEDS_CONDA"
        return
    fi
    mapfile -t files < <(own_files -name BUILD -o -name WORKSPACE -o -name '*.bazel' \
        -o -name '*.bzl')
    check buildifier "$buildifier" -mode=diff -diff_command='diff -u' -lint=warn "${files[@]}"
}

lint_python() {
    local files ruff
    mapfile -t files < <(own_files -name '*.py')
    if ruff=$(pinned_program ruff); then
        check ruff "$ruff" check --no-cache "${files[@]}"
    else
        apt_install flake8
        check "flake8 (for want of ruff)" flake8 --max-line-length=100 --extend-ignore=E203 \
            "${files[@]}"
    fi
    mapfile -t files < <(own_files -name '*.py' -not -path './tests/*')
    check mypy mypy --strict --cache-dir=out/mypy "${files[@]}"
}

stage_lint() {
    install_for_build "${LINT_PACKAGES[@]}"
    lint_c
    lint_shell
    lint_bazel
    lint_python
}
