"""Offline stand-in: just enough of cc_library and cc_binary to build the examples."""

load(":toolchain.bzl", "TOOLCHAIN_TYPE", "flags_of")

_LibraryInfo = provider("What its users need.", fields = ["archives", "headers", "linkopts"])

_ATTRIBUTES = {
    "copts": attr.string_list(),
    "deps": attr.label_list(providers = [_LibraryInfo]),
    "hdrs": attr.label_list(allow_files = True),
    "linkopts": attr.string_list(),
    "srcs": attr.label_list(allow_files = True),
}

def _of_deps(ctx, field):
    return [item for dep in ctx.attr.deps for item in getattr(dep[_LibraryInfo], field)]

def _run(ctx, tool, arguments, inputs, output):
    ctx.actions.run(
        executable = ctx.toolchains[TOOLCHAIN_TYPE].tools[tool],
        arguments = arguments,
        inputs = inputs,
        outputs = [output],
        env = {"PWD": "/proc/self/cwd"},
        use_default_shell_env = True,
    )

def _compile(ctx):
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    inputs = ctx.files.hdrs + _of_deps(ctx, "headers") + toolchain.files.compiler_files
    objects = []
    for source in ctx.files.srcs:
        output = ctx.actions.declare_file("_objs/%s/%s.o" % (ctx.label.name, source.basename))
        flags = flags_of(toolchain, "c-compile" if source.extension == "c" else "c++-compile")
        flags += ["-iquote", "."] + ctx.attr.copts + ["-c", source.path, "-o", output.path]
        _run(ctx, "gcc", flags, inputs + [source], output)
        objects.append(output)
    return objects

def _library_impl(ctx):
    objects = _compile(ctx)
    archive = ctx.actions.declare_file("lib%s.a" % ctx.label.name)
    arguments = ["rcsD", archive.path] + [file.path for file in objects]
    _run(ctx, "ar", arguments, objects + ctx.toolchains[TOOLCHAIN_TYPE].files.ar_files, archive)
    return [
        DefaultInfo(files = depset([archive])),
        _LibraryInfo(
            archives = [archive] + _of_deps(ctx, "archives"),
            headers = ctx.files.hdrs + _of_deps(ctx, "headers"),
            linkopts = ctx.attr.linkopts + _of_deps(ctx, "linkopts"),
        ),
    ]

def _binary_impl(ctx):
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    linked = _compile(ctx) + _of_deps(ctx, "archives")
    program = ctx.actions.declare_file(ctx.label.name)
    arguments = ["-o", program.path] + [file.path for file in linked] + ctx.attr.linkopts
    arguments += _of_deps(ctx, "linkopts") + flags_of(toolchain, "c++-link-executable")
    _run(ctx, "gcc", arguments, linked + toolchain.files.linker_files, program)
    return [DefaultInfo(executable = program)]

cc_library = rule(implementation = _library_impl, attrs = _ATTRIBUTES, toolchains = [TOOLCHAIN_TYPE])

cc_binary = rule(
    implementation = _binary_impl,
    attrs = _ATTRIBUTES,
    executable = True,
    toolchains = [TOOLCHAIN_TYPE],
)
