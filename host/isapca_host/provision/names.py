"""Gives private and local names short ones, which all modules share. A board keeps each distinct name for ever."""

import ast
import itertools
import string
from collections.abc import Iterable, Iterator, Mapping

# Where each kind of node keeps its name.
_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.FunctionDef: "name", ast.ClassDef: "name"}


def shorten(modules: Mapping[str, ast.Module]) -> None:
    """Changes these modules, which must be all that use one another's private names."""
    fixed = {name for tree in modules.values() for name in _reached_from_outside(tree)}
    for family in _families(modules):
        nodes = [node for name in family for node in ast.walk(modules[name])]
        private = {name for name in _names(nodes) if name.startswith("_") and not name.endswith("_")} - fixed
        _rename(nodes, private, ("_" + letters for letters in _letters() if "_" + letters not in fixed))
    for tree in modules.values():
        for function in _outer_functions(tree.body):
            _shorten_locals(function)


def _reached_from_outside(tree: ast.Module) -> Iterator[str]:
    """Names that may be used from another module or class, or by their text."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=owner, attr=name) if ast.unparse(owner) not in ("self", "super()"):
                yield name
            case ast.Constant(value=str(text)):
                yield from text.split()
            case ast.alias(name=name, asname=other):
                yield from (name, other or name)
            case ast.keyword(arg=str(name)) | ast.arg(arg=name):
                yield name
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                yield from names


def _families(modules: Mapping[str, ast.Module]) -> list[set[str]]:
    """A class shares its private attributes with its bases, so their modules are renamed together."""
    families = {name: {name} for name in modules}
    classes = [(name, node) for name, tree in modules.items() for node in ast.walk(tree) if type(node) is ast.ClassDef]
    for name, node in classes:
        bases = {ast.unparse(base).rpartition(".")[2] for base in node.bases}
        for other in (other for other, base in classes if base.name in bases):
            joined = families[name] | families[other]
            families |= dict.fromkeys(joined, joined)
    return [family for name, family in families.items() if name == min(family)]


def _outer_functions(body: list[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _outer_functions(node.body)


def _shorten_locals(function: ast.FunctionDef) -> None:
    """Compiled code has none of these names, but a board that compiles source keeps them. Arguments keep theirs."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    variables = [node for node in nodes if isinstance(node, ast.Name)]
    taken = {name for node in ast.walk(function) for name in _bound_by(node)}
    # A name that only an inner scope binds may be a global one outside that scope.
    scopes = ast.FunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension
    inner = {id(child) for node in nodes if isinstance(node, scopes) for child in ast.walk(node)}
    local = {node.id for node in variables if isinstance(node.ctx, ast.Store) and id(node) not in inner} - taken
    taken |= {node.id for node in variables} - local
    _rename(variables, local, (letters for letters in _letters() if letters not in taken))


def _bound_by(node: ast.AST) -> list[str]:
    """Other than by assignment."""
    match node:
        case ast.arg(arg=name) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.ExceptHandler(name=str(name)):
            return [name]
        case ast.alias(name=name, asname=other):
            return [other or name.partition(".")[0]]
        case ast.Global(names=names) | ast.Nonlocal(names=names):
            return names
    return []


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {getattr(node, _FIELDS[type(node)]) for node in nodes if type(node) in _FIELDS}


def _rename(nodes: Iterable[ast.AST], names: set[str], short: Iterable[str]) -> None:
    new = dict(zip(sorted(names), short, strict=False))
    for node in nodes:
        if (field := _FIELDS.get(type(node))) and getattr(node, field) in new:
            setattr(node, field, new[getattr(node, field)])


def _letters() -> Iterator[str]:
    """No keyword has a digit."""
    return (letter + str(round or "") for round in itertools.count() for letter in string.ascii_lowercase)
