"""The public headers' declarations, one to a line, as a program can come to depend on them.

Run this file to add new declarations to surface.txt. It never removes a line.
"""

from pathlib import Path

from clang.cindex import AccessSpecifier, CursorKind, Diagnostic, Index, TranslationUnit

from binaries import ROOT, output_of

PINS = Path(__file__).with_name("surface.txt")
INCLUDE = ROOT / "include"

RECORDS = {CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.CLASS_TEMPLATE}
FUNCTIONS = {
    CursorKind.FUNCTION_DECL,
    CursorKind.FUNCTION_TEMPLATE,
    CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR,
    CursorKind.DESTRUCTOR,
    CursorKind.CONVERSION_FUNCTION,
}


def default_of(cursor):
    """What follows a declaration's name."""
    tokens = [
        token for token in cursor.get_tokens() if token.location.offset > cursor.location.offset
    ]
    text = "".join(token.spelling for token in tokens)
    return f" = {text.removeprefix('=')}" if text.startswith(("=", "{")) else ""


def signature_of(cursor):
    parameters = [child for child in cursor.get_children() if child.kind == CursorKind.PARM_DECL]
    listed = ", ".join(child.type.spelling + default_of(child) for child in parameters)
    qualifiers = cursor.type.spelling.rpartition(")")[2]
    if cursor.is_static_method():
        qualifiers += " static"
    if cursor.is_virtual_method():
        qualifiers += " = 0" if cursor.is_pure_virtual_method() else " virtual"
    if cursor.is_deleted_method():
        qualifiers += " = delete"
    if cursor.is_explicit_method():
        qualifiers += " explicit"
    return f"({listed}){qualifiers} -> {cursor.result_type.spelling}"


def members_of(parent, scope, include):
    fields = 0
    for cursor in parent.get_children():
        file = cursor.location.file
        is_hidden = cursor.access_specifier == AccessSpecifier.PRIVATE
        if file is None or not Path(file.name).is_relative_to(include) or is_hidden:
            continue
        name = scope + cursor.spelling
        if cursor.kind == CursorKind.NAMESPACE:
            if cursor.spelling != "detail":
                yield from members_of(cursor, f"{name}::", include)
        elif cursor.kind == CursorKind.LINKAGE_SPEC:
            yield from members_of(cursor, scope, include)
        elif cursor.kind in RECORDS and cursor.is_definition():
            yield f"{name} is a class"
            yield from members_of(cursor, f"{name}::", include)
        elif cursor.kind == CursorKind.CXX_BASE_SPECIFIER:
            yield f"{scope[:-2]} derives from {cursor.type.spelling}"
        elif cursor.kind == CursorKind.ENUM_DECL:
            yield from members_of(
                cursor, f"{name}::" if cursor.is_scoped_enum() else scope, include
            )
        elif cursor.kind == CursorKind.ENUM_CONSTANT_DECL:
            yield f"{name} = {cursor.enum_value}"
        elif cursor.kind == CursorKind.FIELD_DECL:
            # Aggregates are initialized by position too.
            yield f"{name} is field {fields}: {cursor.type.spelling}{default_of(cursor)}"
            fields += 1
        elif cursor.kind == CursorKind.VAR_DECL:
            yield f"{name}: {cursor.type.spelling}{default_of(cursor)}"
        elif cursor.kind in (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL):
            aliased = cursor.underlying_typedef_type
            if aliased.spelling.startswith("std::variant<"):
                for i in range(aliased.get_num_template_arguments()):
                    alternative = aliased.get_template_argument_type(i).spelling
                    yield f"{name} has alternative {i}: {alternative}"
            else:
                yield f"{name} is {aliased.spelling}"
        elif cursor.kind in FUNCTIONS:
            yield name + signature_of(cursor)
        elif cursor.kind == CursorKind.MACRO_DEFINITION:
            yield f"{name} is a macro"


def declarations(include=INCLUDE):
    headers = sorted(f"poolkit/{header.name}" for header in (include / "poolkit").glob("*.h"))
    # The package has no headers of its own, such as stddef.h.
    builtins = output_of("c++", "-print-file-name=include").strip()
    unit = Index.create().parse(
        "surface.cc",
        ["-std=c++20", f"-I{include}", "-isystem", builtins],
        [("surface.cc", "".join(f"#include <{header}>\n" for header in headers))],
        TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    errors = [str(problem) for problem in unit.diagnostics if problem.severity >= Diagnostic.Error]
    assert not errors, errors
    return {f"{header} is a header" for header in headers} | set(
        members_of(unit.cursor, "", include)
    )


def pinned():
    return set(PINS.read_text().splitlines())


if __name__ == "__main__":
    PINS.write_text("".join(f"{line}\n" for line in sorted(pinned() | declarations())))
