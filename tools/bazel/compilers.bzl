"""Finds the values of `compilers` for the repository rule, and the tools that come with them."""

_SETTINGS = ["cc", "cxx", "nvcc", "computecpp"]

def find_program(repository_ctx, name, advice):
    """Finds a program that is installed on this machine, or fails.

    Args:
      repository_ctx: Of the rule.
      name: A name on PATH or an absolute path.
      advice: What to tell the user if there is no such program.

    Returns:
      Its path.
    """
    path = repository_ctx.path(name) if name.startswith("/") else repository_ctx.which(name)
    if not path or not path.exists:
        fail("%s was not found; %s" % (name, advice))
    return path

def label_text(label):
    """Spells a label so that it means the same in any repository."""
    text = str(label)
    return text if text.startswith("@") else "@" + text

def _label(repository_ctx, text):
    # A dictionary of labels cannot hold a path, so these labels arrive as strings, and Label()
    # knows only the repositories that ccshim itself can see. But "@llvm" in `repositories` is short
    # for "@llvm//:llvm", so it arrives with both the caller's name for it and the true one.
    attr = repository_ctx.attr
    repository, slashes, target = text.partition("//")
    if not slashes:
        repository, target = (text, ":" + text.lstrip("@")) if text.startswith("@") else ("", text)
    known = {"@" + label.name: label for label in attr.repositories}
    known.update({"": attr.build_file, "@": attr.build_file})
    is_from_module = "+" in repository_ctx.name or "~" in repository_ctx.name
    is_canonical = repository.count("@") == 2
    if repository in known:
        repository = label_text(known[repository]).partition("//")[0]
    elif is_from_module and not is_canonical:
        fail("compilers has %s, so add repositories = [\"%s\"] beside it" % (text, repository))
    return Label(repository + "//" + target)

def _prefix(repository_ctx, setting, path):
    prefix = path.dirname.dirname
    if setting != "nvcc" or prefix.get_child("include").get_child("cuda_runtime.h").exists:
        return prefix

    # The nvcc on PATH may be a script that starts the toolkit's.
    plan = repository_ctx.execute([path, "--dryrun", "-E", "-x", "cu", "/dev/null"]).stderr
    folder = plan.partition("#$ _HERE_=")[2].partition("\n")[0]
    return repository_ctx.path(folder).dirname if folder.startswith("/") else prefix

def _installed(repository_ctx, setting, name):
    path = find_program(
        repository_ctx,
        name,
        "install it, or give its absolute path or its label in `compilers`",
    )
    return struct(
        label = None,
        path = path,
        command = str(path),
        prefix = str(_prefix(repository_ctx, setting, path)),
    )

def _labelled(repository_ctx, text):
    label = _label(repository_ctx, text)
    path = repository_ctx.path(label)
    if not path.exists:
        fail("%s was not found; a label in `compilers` must name a file, and not a rule" % text)
    parts = [part for part in "/".join([label.workspace_root, label.package, label.name]).split("/") if part]
    return struct(
        label = label,
        path = path,
        command = "/".join(parts) if len(parts) > 1 else "./" + parts[0],
        prefix = "/".join(parts[:-2]) or ".",
    )

def find_compilers(repository_ctx):
    """Finds each of the rule's `compilers`, or fails.

    Args:
      repository_ctx: Of the rule.

    Returns:
      For each setting, a struct with the compiler's `label` or None, its `path` on this machine,
      and its `command` and `prefix` as an action sees them. With a label, those two are relative.
    """
    found = {}
    for setting, name in repository_ctx.attr.compilers.items():
        if setting not in _SETTINGS:
            fail("compilers: %s is not one of %s" % (setting, ", ".join(_SETTINGS)))
        if name.startswith("@") or name.startswith("//") or name.startswith(":"):
            found[setting] = _labelled(repository_ctx, name)
        else:
            found[setting] = _installed(repository_ctx, setting, name)
    return found
