"""Device source with less for a board to hold. Every name costs it RAM, whether or not its line ever runs."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterator

Value = int | float | str
Constants = dict[str, Value]

_SMALL_INT = 1 << 30  # beyond this a board allocates, and viper would take a literal for another type


def imported(tree: ast.AST) -> Iterator[str]:
    """Each dotted name that may be a module which this imports, at any depth."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def constants(tree: ast.Module, of_module: Callable[[str], Constants]) -> Constants:
    """The upper-case names that the module binds once, at its top, to a plain number or text."""
    bindings = Counter(
        node.arg if isinstance(node, ast.arg) else node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
    )
    found: Constants = {}
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                if alias.name.isupper() and alias.name in (theirs := of_module(statement.module)):
                    found[alias.asname or alias.name] = theirs[alias.name]
        for name, expression in _assignments(statement):
            if name.isupper() and bindings[name] == 1 and (value := _evaluated(expression, found)) is not None:
                found[name] = value
    return found


def _assignments(statement: ast.stmt) -> list[tuple[str, ast.expr]]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return [(name, value)]
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)) if len(names) == len(values):
            pairs = [(name.id, value) for name, value in zip(names, values, strict=True) if isinstance(name, ast.Name)]
            return pairs if len(pairs) == len(names) else []
    return []


def _evaluated(expression: ast.expr, known: Constants) -> Value | None:
    arithmetic = ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.Load
    for node in ast.walk(expression):
        if not (isinstance(node, arithmetic) or (isinstance(node, ast.Name) and node.id in known)):
            return None
    value = eval(ast.unparse(expression), dict(known))
    plain = type(value) is str or (type(value) is float and math.isfinite(value))
    return value if plain or (type(value) is int and abs(value) < _SMALL_INT) else None


class _Stripper(ast.NodeTransformer):
    def __init__(self, without_viper: bool) -> None:
        self.without_viper = without_viper

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, ast.stmt | ast.ExceptHandler) and getattr(node, "body", None) == []:
            node.body.append(ast.Pass())  # type: ignore[union-attr]
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if ast.unparse(node.test) == "TYPE_CHECKING" else node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if ast.unparse(node.targets[0]) == "TYPE_CHECKING" else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        plain = [item for item in node.decorator_list if ast.unparse(item) != "micropython.viper"]
        if self.without_viper or plain == node.decorator_list:
            node.decorator_list, node.returns = plain, None
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
        return self.generic_visit(node)


class _Inliner(ast.NodeTransformer):
    """Public constants stay defined, for whoever imports them on the board."""

    def __init__(self, known: Constants) -> None:
        self.known = known

    def visit_Module(self, node: ast.Module) -> ast.AST:
        node.body = [kept for statement in node.body for kept in self._without_constants(statement)]
        return self.generic_visit(node)

    def _without_constants(self, statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, ast.ImportFrom):
            statement.names = [alias for alias in statement.names if (alias.asname or alias.name) not in self.known]
            return [statement] if statement.names else []
        pairs = _assignments(statement)
        if pairs and all(name in self.known for name, _ in pairs):
            return [ast.parse(f"{name} = {self.known[name]!r}").body[0] for name, _ in pairs if name[0] != "_"]
        return [statement]

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and node.id in self.known:
            return ast.parse(repr(self.known[node.id]), mode="eval").body
        return node


def stripped(source: bytes, without_viper: bool = False) -> ast.Module:
    """The same program with no comments, docstrings or types, and if asked with its viper functions as plain ones."""
    return _Stripper(without_viper).visit(ast.parse(source))


def linked(tree: ast.Module, of_module: Callable[[str], Constants]) -> bytes:
    """A stripped module with the value of each constant in the place of its name."""
    return ast.unparse(_Inliner(constants(tree, of_module)).visit(tree)).encode()
