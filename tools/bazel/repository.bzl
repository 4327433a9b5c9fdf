"""A repository for ccshim_cc_toolchain, since a tool_path must lie in its toolchain's package."""

_DROP_INS = ["ccshim-cc", "ccshim-nvcc", "ccshim-computecpp"]
_COMPILER_SETTINGS = ["cc", "cxx", "nvcc", "computecpp"]

def _find(repository_ctx, name, advice):
    path = repository_ctx.path(name) if name.startswith("/") else repository_ctx.which(name)
    if not path or not path.exists:
        fail("%s was not found; %s" % (name, advice))
    return path

def _program(repository_ctx):
    if repository_ctx.attr.program:
        return repository_ctx.path(repository_ctx.attr.program)
    return _find(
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

def _prefix(repository_ctx, setting, path):
    prefix = path.dirname.dirname
    if setting != "nvcc" or prefix.get_child("include").get_child("cuda_runtime.h").exists:
        return prefix

    # The nvcc on PATH may be a script that starts the toolkit's.
    plan = repository_ctx.execute([path, "--dryrun", "-E", "-x", "cu", "/dev/null"]).stderr
    folder = plan.partition("#$ _HERE_=")[2].partition("\n")[0]
    return repository_ctx.path(folder).dirname if folder.startswith("/") else prefix

def _repository_impl(repository_ctx):
    attr = repository_ctx.attr
    conf = repository_ctx.read(attr.conf) if attr.conf else ""
    if "remote_header" in conf.lower():
        fail("%s is an input of every action, so it may not have a remote_header" % attr.conf)

    program = _outside_tmp(repository_ctx, _program(repository_ctx))
    for name in _DROP_INS:
        repository_ctx.symlink(program, name)

    settings = []
    prefixes = {}
    for setting, name in attr.compilers.items():
        if setting not in _COMPILER_SETTINGS:
            fail("compilers: %s is not one of %s" % (setting, ", ".join(_COMPILER_SETTINGS)))
        path = _find(repository_ctx, name, "install it, or give its absolute path in `compilers`")
        repository_ctx.symlink(path, "compilers/" + setting)
        settings.append("%s = %s\n" % (setting, path))
        prefixes["%{" + setting + "_prefix}"] = str(_prefix(repository_ctx, setting, path))

    repository_ctx.file(
        "ccshim.conf",
        "".join(settings) + _without_byte_order_mark(conf),
        executable = False,
        legacy_utf8 = False,
    )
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
            doc = "For each of cc, cxx, nvcc and computecpp, a name on PATH or an absolute path.",
        ),
        "conf": attr.label(doc = "A settings file with your rules."),
        "program": attr.label(
            doc = "A prebuilt ccshim. By default, $CCSHIM_PROGRAM or the one on PATH.",
        ),
    },
    environ = ["CCSHIM_PROGRAM"],
    configure = True,
)
