"""A test that is one script. No spelling of sh_test works in both Bazel 4 and Bazel 9."""

def _script_test_impl(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.file.script, is_executable = True)
    return [DefaultInfo(executable = link, runfiles = ctx.runfiles(files = ctx.files.data))]

script_test = rule(
    implementation = _script_test_impl,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "script": attr.label(allow_single_file = True, mandatory = True),
    },
    test = True,
)
