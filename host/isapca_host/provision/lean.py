"""Device source with less for a board to hold. Every name costs it RAM, whether or not its line ever runs."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator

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
    """The upper-case names that the module imports, or binds once at its top, for a plain number or text."""
    bindings = Counter(
        node.arg if isinstance(node, ast.arg) else node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
    )
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr.isupper())
    owners = {ast.unparse(node.value) for node in attributes}
    found: Constants = {}
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            name, module = alias.asname or alias.name, getattr(node, "module", "")
            if alias.name.isupper() and alias.name in of_module(module):
                found[name] = of_module(module)[alias.name]
            elif name in owners:
                found |= {f"{name}.{key}": value for key, value in of_module(f"{module}.{alias.name}").items()}
    for statement in tree.body:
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
    value = eval(ast.unparse(expression), {}, known)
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

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return node.args[0] if ast.unparse(node.func) == "const" else self.generic_visit(node)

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
    def __init__(self, known: Constants) -> None:
        self.known = known

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        name = node.id if isinstance(node, ast.Name) else f"{getattr(node.value, 'id', '')}.{node.attr}"
        if isinstance(node.ctx, ast.Load) and name in self.known:
            return ast.parse(repr(self.known[name]), mode="eval").body
        return self.generic_visit(node)

    visit_Attribute = visit_Name


class _Dropper(ast.NodeTransformer):
    def __init__(self, spent: set[str]) -> None:
        self.spent = spent

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        names = {name for name, _ in _assignments(node)}
        return ast.Pass() if names and names <= self.spent else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        node.names = [alias for alias in node.names if (alias.asname or alias.name) not in self.spent]
        return node if node.names else ast.Pass()


def stripped(source: bytes, without_viper: bool = False) -> ast.Module:
    """The same program with no comments, docstrings or types, and if asked with its viper functions as plain ones."""
    return _Stripper(without_viper).visit(ast.parse(source))


def inline(trees: Collection[ast.Module], of_module: Callable[[str], Constants]) -> None:
    """Puts the values of constants in the place of their names, and drops those that nothing then asks for."""
    known = [constants(tree, of_module) for tree in trees]
    for tree, its_own in zip(trees, known, strict=True):
        _Inliner(its_own).visit(tree)
    # These may be asked of a module that is known only on the board, as a set of kernels is.
    wanted = {node.attr for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for tree, its_own in zip(trees, known, strict=True):
        _Dropper(set(its_own) - wanted).visit(tree)
