"""Reads our own source, to find the code and the libraries that can change a result."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
# Import name to distribution, for the libraries whose version can change a result.
LIBRARIES = {
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "pytorch_optimizer": "pytorch-optimizer",
    "sentence_transformers": "sentence-transformers",
    **{
        name: name
        for name in (
            *("numpy", "scipy", "torch", "torchvision", "timm", "transformers", "tokenizers", "sentencepiece"),
            *("gensim", "simplemma", "stopwordsiso", "rjieba"),
        )
    },
}
# The libraries that do another's work for it, and that we need not import.
BEHIND = {
    "transformers": ("tokenizers", "sentencepiece", "torch"),
    "sklearn": ("numpy", "scipy"),
    "gensim": ("numpy", "scipy"),
}
# These name things, report, or fetch and hold a model's files. A cache outlives a change to them.
NO_PART_OF_A_RESULT = {
    "pipeline.store.fingerprint",
    "pipeline.announcing",
    "pipeline.errors",
    "pipeline.progress",
    "pipeline.wording",
    "pipeline.views.hub_cache",
    "pipeline.views.large_models",
}
# Stands for a module's statements that define no name, and that run whenever it is imported.
ON_IMPORT = ""


def source_file(module: str) -> Path:
    return ROOT / f"{module.replace('.', '/')}.py"


@cache
def library_version(name: str) -> str:
    try:
        return version(LIBRARIES[name])
    except PackageNotFoundError:
        return "absent"


class _Essence(ast.NodeTransformer):
    """Takes out docstrings, signatures' types, messages and imports."""

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        is_print = isinstance(node.value, ast.Call) and ast.unparse(node.value.func) == "print"
        return None if is_print or isinstance(node.value, ast.Constant) else node

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        # Which error it is still counts, since that decides who catches it.
        return ast.Raise(ast.Constant(ast.unparse(node.exc.func))) if isinstance(node.exc, ast.Call) else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_Import(self, node: ast.AST) -> None:
        return None

    visit_ImportFrom = visit_Import


@dataclass
class _Module:
    """By each name in a module, the dotted names that it imports and the statements that define it."""

    imports: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    statements: dict[str, list[ast.stmt]] = field(default_factory=lambda: defaultdict(list))


@cache
def _read(module: str) -> _Module:
    read = _Module()
    if not source_file(module).is_file():
        return read
    tree = ast.parse(source_file(module).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                read.imports[alias.asname or alias.name.split(".")[0]].append(alias.name)
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(filter(None, [module.rsplit(".", node.level)[0] if node.level else "", node.module]))
            for alias in node.names:
                word = ON_IMPORT if alias.name == "*" else alias.asname or alias.name
                read.imports[word].append(f"{base}.{alias.name}")
    for statement in _Essence().visit(tree).body:
        for name in _defined(statement):
            read.statements[name].append(statement)
    return read


def _defined(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=[ast.Tuple(elts=parts)]) if all(isinstance(part, ast.Name) for part in parts):
            return [ast.unparse(part) for part in parts]
    return [ON_IMPORT]


def reachable(module: str) -> set[str]:
    """The module, and all that it imports directly or through other modules of ours."""
    found, waiting = {module}, [module]
    while waiting:
        names = {name for imported in _read(waiting.pop()).imports.values() for name in imported}
        fresh = (names | {name.rpartition(".")[0] or name for name in names}) - found
        found |= fresh
        waiting.extend(fresh)
    return found


def used_code(module: str, name: str) -> tuple[list[Any], list[str]]:
    """The source of a definition and of those that it uses in turn, and the libraries that they use.

    No module of ours is named in it, so moving a definition to another file changes nothing.
    """
    order, sources, packages = [(module, name)], list[Any](), set[str]()
    for module, name in order:
        statements = _read(module).statements.get(name, [])
        words = {word for statement in statements for word in _words(statement)}
        uses: list[tuple[str, int | str]] = []
        for word in sorted({name, ON_IMPORT} | words):
            for origin in _origins(module, word):
                if source_file(origin[0]).is_file():
                    if origin not in order:
                        order.append(origin)
                    uses.append((word, order.index(origin)))
                else:
                    packages.add(origin[0].split(".")[0])
                    uses.append((word, ".".join(origin)))
        sources.append([[ast.unparse(statement) for statement in statements], uses])
    packages |= {behind for package in packages for behind in BEHIND.get(package, ())}
    return sources, sorted(packages & LIBRARIES.keys())


def _words(node: ast.AST) -> Iterator[str]:
    """The names below a node, each with the attribute that is taken from it, as in `limits.CLASSES`."""
    match node:
        case ast.Name() | ast.Attribute(value=ast.Name()):
            yield ast.unparse(node)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _words(child)


def _origins(module: str, word: str) -> list[tuple[str, str]]:
    """The modules and names that a word can stand for."""
    name, _, attribute = word.partition(".")
    origins = [(module, name)] if name in _read(module).statements else []
    for imported in sorted(set(_read(module).imports.get(name, []))):
        if source_file(whole := imported.removesuffix(".*")).is_file():
            members = sorted(_read(whole).statements | _read(whole).imports)
            origins += [(whole, member) for member in ([attribute] if attribute in members else members)]
        else:
            parent, _, member = imported.rpartition(".")
            origins.append((parent or member, member))
    return [origin for origin in origins if origin[0] not in NO_PART_OF_A_RESULT]
