"""Tells a script which of its runfiles play which part."""

def _write_list(ctx, files):
    listing = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.write(listing, "\n".join([file.short_path for file in files]))
    return [DefaultInfo(files = depset([listing] + files), runfiles = ctx.runfiles([listing] + files))]

def _file_list(ctx):
    return _write_list(ctx, ctx.files.srcs)

def _header_list(ctx):
    headers = ctx.attr.library[CcInfo].compilation_context.headers.to_list()
    return _write_list(ctx, [header for header in headers if not header.is_source and header.dirname.endswith("/fanfare")])

file_list = rule(
    implementation = _file_list,
    doc = "The files, and NAME.txt with their paths.",
    attrs = {"srcs": attr.label_list(allow_files = True)},
)

header_list = rule(
    implementation = _header_list,
    doc = "The same for the headers that a library and its dependencies offer as <fanfare/...>.",
    attrs = {"library": attr.label(providers = [CcInfo])},
)
