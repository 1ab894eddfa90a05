"""Shows the signature of a class whose constructor `@parameters` makes, which is not in the source."""

import inspect

import griffe

_KINDS = {inspect.Parameter.KEYWORD_ONLY: griffe.ParameterKind.keyword_only}


class Signatures(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: object) -> None:
        is_made = any(each.callable_path.endswith("common.parameters.parameters") for each in cls.decorators)
        if not is_made or ".neural." in cls.path:  # The site is built without PyTorch.
            return
        parameters = [
            griffe.Parameter(
                each.name,
                kind=_KINDS.get(each.kind, griffe.ParameterKind.positional_or_keyword),
                default=None if each.default is each.empty else repr(each.default),
            )
            for each in inspect.signature(griffe.dynamic_import(cls.path).__init__).parameters.values()
        ]
        cls.set_member("__init__", griffe.Function("__init__", parameters=griffe.Parameters(*parameters)))
