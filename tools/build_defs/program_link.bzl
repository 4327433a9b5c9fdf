"""A second name for a program that acts on the name it is called by."""

def _program_link_impl(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.executable.program, is_executable = True)
    return [DefaultInfo(executable = link)]

program_link = rule(
    implementation = _program_link_impl,
    attrs = {"program": attr.label(cfg = "target", executable = True, mandatory = True)},
    executable = True,
)
