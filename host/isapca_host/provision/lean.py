"""Source with less for CircuitPython to hold while it compiles it. Its own precompiler is not on PyPI."""

import ast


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

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        if self.without_viper:
            node.decorator_list = [item for item in node.decorator_list if ast.unparse(item) != "micropython.viper"]
        return self.generic_visit(node)


def strip(source: bytes, without_viper: bool) -> bytes:
    """The same program with no comments, docstrings or types, and if asked with its viper functions as plain ones."""
    return ast.unparse(_Stripper(without_viper).visit(ast.parse(source))).encode()
