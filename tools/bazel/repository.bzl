"""A repository for ccshim_cc_toolchain, since a tool_path must lie in its toolchain's package."""

load(":compilers.bzl", "find_compilers", "find_program", "label_text")
load(":names.bzl", "DROP_INS", "LABELS", "REAL_DROP_IN", "SCANNER", "SCANNER_SCRIPT", "TOOLS")

# $root leads to the execution root. It is empty unless the caller has left that folder, as those of
# rules_foreign_cc do. A remote worker may make $0 absolute without leaving it.
# buildifier: disable=external-path
_SCRIPT_START = """#!/bin/sh
root=
case $0 in
*/external/*) [ "${0%/external/*}" -ef . ] || root=${0%/external/*}/ ;;
esac
"""

def _program(repository_ctx):
    if repository_ctx.attr.program:
        return repository_ctx.path(repository_ctx.attr.program)
    return find_program(
        repository_ctx,
        repository_ctx.os.environ.get("CCSHIM_PROGRAM") or "ccshim",
        "put ccshim on PATH, or pass --repo_env=CCSHIM_PROGRAM=/path/to/ccshim",
    )

def _outside_tmp(repository_ctx, program):
    # Bazel 7 hides /tmp from actions, so a link to there would lead nowhere.
    if not [path for path in [program, program.realpath] if str(path).startswith("/tmp/")]:
        return program
    if hasattr(repository_ctx, "watch"):
        repository_ctx.watch(program)
    result = repository_ctx.execute(["cp", program, "ccshim"])
    if result.return_code:
        fail("cannot copy %s: %s" % (program, result.stderr))
    return repository_ctx.path("ccshim")

def _without_byte_order_mark(text):
    # Starlark cannot spell one, but no settings file starts with any other such byte.
    return text[3:] if text[:1] > "~" else text

def _has_password(line):
    before, _, after = line.lower().partition("://")
    is_server = "remote" in before and "=" in before and not before.endswith("file")
    return is_server and "@" in after.partition(" ")[0]

def _quoted(text):
    return "'%s'" % str(text).replace("'", "'\\''")

def _script(repository_ctx, name, lines):
    repository_ctx.file(name, _SCRIPT_START + "\n".join(lines) + "\n", legacy_utf8 = False)

def _add_drop_ins(repository_ctx, labelled):
    # A path in ccshim.conf would become absolute, and so would the paths of the compiler's headers.
    program = _outside_tmp(repository_ctx, _program(repository_ctx))
    exports = [
        "export CCSHIM_%s=\"$root\"%s" % (setting.upper(), _quoted(compiler.command))
        for setting, compiler in labelled.items()
    ]
    for name in ["ccshim-" + drop_in for drop_in in DROP_INS]:
        repository_ctx.symlink(program, REAL_DROP_IN + name if labelled else name)
        if labelled:
            _script(repository_ctx, name, exports + ['exec "${0%%/*}/%s" "$@"' % (REAL_DROP_IN + name)])

def _add_labelled(repository_ctx, labelled):
    labels = {label_text(compiler.label): True for compiler in labelled.values()}
    repository_ctx.file(
        LABELS + "/BUILD",
        "filegroup(name = %r, srcs = %r, visibility = ['//:__pkg__'])\n" % (LABELS, labels.keys()),
        executable = False,
    )

    # Bazel looks for a relative tool_path, such as %{cc_prefix}/bin/llvm-ar, in this package.
    tools = {
        compiler.command.rpartition("/")[0] + "/" + path.basename: path
        for compiler in labelled.values()
        if not compiler.command.startswith("../")
        for path in compiler.path.dirname.readdir()
        if path.basename.rpartition("-")[2] in TOOLS
    }
    for name, path in tools.items():
        if repository_ctx.execute(["test", "-f", path]).return_code == 0:
            repository_ctx.symlink(path, name)

def _add_scanner(repository_ctx, compiler):
    real = compiler.path.realpath
    scanner = real.dirname.get_child(SCANNER)
    if "clang" not in compiler.path.basename + real.basename or not scanner.exists:
        return
    repository_ctx.symlink(scanner, SCANNER)

    # The scanner does not run the compiler, but finds the system's headers by the compiler's path.
    if compiler.label:
        programs = ('"${0%/*}"/' + SCANNER, '"$root"' + _quoted(compiler.command))
    else:
        programs = (_quoted(scanner), _quoted(real))
    command = 'exec %s -format=p1689 -- %s "$@" >"$DEPS_SCANNER_OUTPUT_FILE"' % programs
    _script(repository_ctx, SCANNER_SCRIPT, [command])

def _repository_impl(repository_ctx):
    attr = repository_ctx.attr
    conf = repository_ctx.read(attr.conf) if attr.conf else ""
    if "remote_header" in conf.lower():
        fail("%s is an input of every action, so it may not have a remote_header" % attr.conf)
    if any([_has_password(line) for line in conf.splitlines()]):
        fail("%s is an input of every action, so it may not have a password in remote" % attr.conf)

    compilers = find_compilers(repository_ctx)
    labelled = {setting: compiler for setting, compiler in compilers.items() if compiler.label}
    _add_drop_ins(repository_ctx, labelled)
    if labelled:
        _add_labelled(repository_ctx, labelled)
    if "cc" in compilers:
        _add_scanner(repository_ctx, compilers["cc"])

    settings = []
    for setting, compiler in compilers.items():
        if not compiler.label:
            repository_ctx.symlink(compiler.path, "compilers/" + setting)
            settings.append("%s = %s\n" % (setting, compiler.command))
    repository_ctx.file(
        "ccshim.conf",
        "".join(settings) + _without_byte_order_mark(conf),
        executable = False,
        legacy_utf8 = False,
    )
    prefixes = {"%{" + setting + "_prefix}": found.prefix for setting, found in compilers.items()}
    repository_ctx.template("BUILD", attr.build_file, prefixes, executable = False)

ccshim_toolchain_repository = repository_rule(
    doc = "Puts the drop-ins and their ccshim.conf beside a BUILD file of yours.",
    implementation = _repository_impl,
    attrs = {
        "build_file": attr.label(
            doc = "Calls ccshim_cc_toolchain. `%{cc_prefix}` and its kin in it become the " +
                  "folder above that compiler's bin.",
            mandatory = True,
        ),
        "compilers": attr.string_dict(
            doc = "For each of cc, cxx, nvcc and computecpp, a name on PATH, an absolute path or " +
                  "the label of a file.",
        ),
        "conf": attr.label(doc = "A settings file with your rules."),
        "program": attr.label(
            doc = "A prebuilt ccshim. By default, $CCSHIM_PROGRAM or the one on PATH.",
        ),
        "repositories": attr.label_list(
            doc = "In MODULE.bazel, each repository that `compilers` names, such as \"@llvm\".",
        ),
    },
    environ = ["CCSHIM_PROGRAM"],
    configure = True,
)
