"""Has mypy check the fields that are given to `msgspec.structs.replace`, which takes any name and any value.

A struct's method `with_PART(**changes)` is checked in the same way, against the type of its attribute `PART`.
"""

from mypy.nodes import ARG_NAMED_OPT, ARG_POS, Decorator, Var
from mypy.plugin import Plugin
from mypy.types import Instance, get_proper_type
from mypy.types_utils import remove_optional


class TypedReplace(Plugin):
    def get_function_signature_hook(self, fullname):
        return _of_replace if fullname == "msgspec.structs.replace" else None

    def get_method_signature_hook(self, fullname):
        return _of_with_part if fullname.startswith("sluice_core.model.") and ".with_" in fullname else None


def _of_replace(call):
    struct = get_proper_type(call.api.get_expression_type(call.args[0][0]))
    if not isinstance(struct, Instance):
        return call.default_signature
    return _taking_fields(call.default_signature, struct, [struct]).copy_modified(ret_type=struct, variables=[])


def _of_with_part(call):
    part = call.type.type.get(call.context.callee.name.removeprefix("with_"))
    if not part or call.default_signature.arg_names != ["changes"]:
        return call.default_signature
    struct = part.node.func.type.ret_type if isinstance(part.node, Decorator) else part.type
    return _taking_fields(call.default_signature, get_proper_type(remove_optional(struct)), [])


def _taking_fields(signature, struct, positional):
    symbols = (symbol.node for base in reversed(struct.type.mro) for symbol in base.names.values())
    fields = {one.name: one.type for one in symbols if _is_a_field(one)}
    return signature.copy_modified(
        arg_types=[*positional, *fields.values()],
        arg_kinds=[ARG_POS] * len(positional) + [ARG_NAMED_OPT] * len(fields),
        arg_names=[None] * len(positional) + list(fields),
    )


def _is_a_field(node):
    return isinstance(node, Var) and node.type and not node.is_classvar and not node.name.startswith("__")


def plugin(version):
    return TypedReplace
