"""Merges a library and all that it depends on into one object file, which defines only the public API."""

def _sealed_object(ctx):
    archives = []
    flags = []
    for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list():
        archives += [library.pic_static_library or library.static_library for library in linker_input.libraries]
        flags += [flag for flag in linker_input.user_link_flags if flag not in flags]

    ctx.actions.write(ctx.outputs.link_flags, " ".join(flags))
    ctx.actions.run(
        executable = ctx.file._seal,
        arguments = [ctx.outputs.object.path] + [archive.path for archive in archives],
        inputs = archives,
        outputs = [ctx.outputs.object],
        mnemonic = "Seal",
        use_default_shell_env = True,
    )
    system_libraries = cc_common.create_linker_input(owner = ctx.label, user_link_flags = depset(flags))
    return [CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([system_libraries])))]

sealed_object = rule(
    implementation = _sealed_object,
    doc = "As a dependency, it brings the system libraries that the object needs.",
    attrs = {
        "library": attr.label(mandatory = True, providers = [CcInfo]),
        "object": attr.output(mandatory = True),
        "link_flags": attr.output(mandatory = True, doc = "A text file with the flags for those system libraries."),
        "_seal": attr.label(default = ":seal.sh", allow_single_file = True),
    },
)
