"""The role of each column: from the options, then from the format, then from its name and values."""

from collections.abc import Mapping, Sequence

import pyarrow.compute as pc

from eigenspace.io.column_text import format_as_text
from eigenspace.io.inference.join_keys import list_text_columns
from eigenspace.io.layout import ColumnRole, ColumnRoles, Condition, TableLayout
from eigenspace.io.messages import format_count, format_list, quote_name, quote_names
from eigenspace.io.names import ColumnResolver, split_lists
from eigenspace.io.request import ReadRequest
from eigenspace.io.table import Table

_SAMPLE_ROWS = 1000
_PASSTHROUGH_ROLES = (ColumnRole.ROW_NAMES, ColumnRole.LABEL, ColumnRole.GROUPS, ColumnRole.KEPT)


def assign_roles(
    table: Table,
    request: ReadRequest,
    layout: TableLayout,
    name_columns: Sequence[str],
    join_keys: Sequence[str],
) -> ColumnRoles:
    options, targets, expected = request.options, request.targets, request.expected
    resolver = ColumnResolver(table.names, table.source)
    file_columns = ColumnResolver([*layout.non_sample_columns], table.source)
    patterns = [
        each for each in options.exclude if resolver.find_all([each]) or not file_columns.find_all([each])
    ]
    excluded = resolver.resolve_all(patterns, "`exclude`")

    def find_defaults(role: str) -> list[str]:
        names = [resolver.find(name) for name in targets.default_columns.get(role, ())]
        usable = [name for name in names if name is not None and name not in excluded]
        return usable if usable == names else []

    def resolve(name: str | None, option: str) -> str | None:
        return None if name is None else resolver.resolve(name, f"`{option}`")

    def list_declared(role: ColumnRole) -> list[str]:
        return [name for name, each in table.declared_roles.items() if each is role and name not in excluded]

    responses = [] if targets.file else resolver.resolve_all(targets.y, "`y`") or find_defaults("y")
    if responses and not (responses := [name for name in responses if name not in excluded]):
        raise ValueError("`exclude` leaves out every column of `y`")
    for name in responses:
        if table.classify_column(name) is ColumnRole.TEXT:
            raise ValueError(
                f"{table.source}: column {quote_name(name)} holds text, and `y` needs numbers; "
                "to separate classes, use the lda command"
            )
    label = resolve(options.label, "label")
    if label is None:
        label = next(iter([*list_declared(ColumnRole.LABEL), *find_defaults("label")]), None)
    if targets.needs_label and label is None:
        raise ValueError(f"{table.source} needs a subdirectory for each class, or `metadata` and `label`")
    groups, weights = resolve(targets.groups, "groups"), resolve(request.weights, "weights")
    conditions = [_parse_condition(text, resolver) for text in options.where]
    kept = [*resolver.resolve_all(options.keep, "`keep`"), *list_declared(ColumnRole.KEPT)]
    if expected and expected.keeps_other_columns and not set(expected.features).isdisjoint(table.names):
        claimed = {*expected.features, *excluded, *resolver.find_all(options.columns)}
        kept += [name for name in table.names if name not in claimed]
    ids = list(dict.fromkeys([*name_columns, *(key for key in join_keys if key not in excluded)]))

    passthrough: dict[str, ColumnRole] = {}
    named_columns: list[Sequence[str | None]] = [ids, [label], [groups], kept]
    for role, names in zip(_PASSTHROUGH_ROLES, named_columns, strict=True):
        passthrough |= {name: role for name in names if name is not None and name not in passthrough}
    roles = dict.fromkeys(excluded, ColumnRole.EXCLUDED) | passthrough
    roles |= dict.fromkeys(responses, ColumnRole.RESPONSE)
    if weights is not None:
        roles[weights] = ColumnRole.WEIGHTS
    defaults = {**table.declared_roles, **{condition.column: ColumnRole.FILTER for condition in conditions}}
    features, has_names = _select_features(table, resolver, request, roles, defaults)
    unused = {name: role for name, role in roles.items() if role is not ColumnRole.RESPONSE}
    return ColumnRoles(
        features=features,
        has_feature_names=has_names,
        responses=responses,
        passthrough=list(passthrough),
        id=next(iter(ids), None),
        label=label,
        groups=groups,
        weights=weights,
        name_columns=[*ids, *_find_unique_text_column(table)],
        conditions=conditions,
        excluded={**layout.non_sample_columns, **unused},
    )


def _select_features(
    table: Table,
    resolver: ColumnResolver,
    request: ReadRequest,
    roles: dict[str, ColumnRole],
    default_roles: Mapping[str, ColumnRole],
) -> tuple[list[str], bool]:
    """Return the features, and whether their names are meaningful. The other columns are added to `roles`."""
    options, expected, names = request.options, request.expected, resolver.names
    chosen = resolver.resolve_all(options.columns, "`columns`") or names
    # The entries of a list have no names of their own, so they can stand for any that a model has.
    is_anonymous_list = bool(
        table.list_columns
        and expected
        and expected.has_feature_names
        and set(expected.features).isdisjoint(names)
    )
    has_names = table.has_names and not is_anonymous_list
    if expected and expected.has_feature_names and (has_names or set(expected.features) < set(names)):
        features = [resolver.resolve(name, expected.required_by) for name in expected.features]
        allowed = set(chosen) - {name for name, role in roles.items() if role is ColumnRole.EXCLUDED}
        if unavailable := [name for name in features if name not in allowed]:
            raise ValueError(
                f"`columns` or `exclude` leaves out {quote_names(unavailable)}, "
                f"needed for {expected.required_by}"
            )
    else:
        # A column that is requested by name is read as numbers or refused, never skipped.
        requested = {resolver.find(name) for name in split_lists(options.columns)}
        for name in table.columns.keys() & chosen if options.columns else table.columns:
            if (
                name not in roles
                and name not in requested
                and (role := default_roles.get(name) or table.classify_column(name))
            ):
                roles[name] = role
        roles |= {
            name: role for name, role in default_roles.items() if name not in roles and name not in requested
        }
        features = [name for name in chosen if name not in roles]

    if len(features) < len(names):
        used, unused_role = set(features), ColumnRole.NOT_NEEDED if expected else ColumnRole.NOT_CHOSEN
        roles |= {
            name: default_roles.get(name, unused_role)
            for name in names
            if name not in used and name not in roles
        }
    if not features:
        columns = format_list([f"{quote_name(name)} ({role})" for name, role in roles.items()])
        hint = (
            "; if its fields are not separated, pass `delimiter`"
            if len(names) == 1 and table.number_formats
            else ""
        )
        raise ValueError(f"{table.source} has no columns of numbers to use, only {columns or 'rows'}{hint}")
    if expected and len(features) != len(expected.features):
        raise ValueError(
            f"{table.source} has {format_count(len(features), 'column')} of numbers, not the "
            f"{len(expected.features):,} needed for {expected.required_by}; "
            "choose them with `columns` or `exclude`"
        )
    # Once columns are picked from x1, x2, ..., those names identify them, and a model should store them.
    return features, has_names or features != names[: len(features)]


def _parse_condition(text: str, resolver: ColumnResolver) -> Condition:
    name, equals, values = text.partition("=")
    if not equals:
        raise ValueError(f"`where` takes COLUMN=VALUE or COLUMN!=VALUE, not {quote_name(text)}")
    column = resolver.resolve(name.removesuffix("!").strip(), "`where`")
    return Condition(column, tuple(split_lists([values.removeprefix("=")])), is_negated=name.endswith("!"))


def _find_unique_text_column(table: Table) -> list[str]:
    """Return the first text column whose first values are all different, if there is one."""
    heads = {name: format_as_text(table.columns[name][:_SAMPLE_ROWS]) for name in list_text_columns(table)}
    return [name for name, head in heads.items() if pc.count_distinct(head).as_py() == len(head)][:1]
