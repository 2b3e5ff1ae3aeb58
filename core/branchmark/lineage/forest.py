"""Walking a tree of any depth. Nothing here recurses, as a chain may be thousands of runs long."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from branchmark.model.tree import Tree


class Forest:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.nodes = {node.id: node for node in tree.nodes}
        self.edges = {edge.child: edge for edge in tree.edges}  # by child
        self.parents = {edge.child: edge.parent for edge in tree.edges}
        children: dict[str | None, list[str]] = defaultdict(list)
        for node in tree.nodes:
            children[self.parents.get(node.id)].append(node.id)
        self.children = dict(children)  # oldest first; the roots are under None
        self.order = list(self.descendants(None))  # each run before its children

    def ancestors(self, run_id: str) -> Iterator[str]:
        """The nearest first."""
        while parent := self.parents.get(run_id):
            yield parent
            run_id = parent

    def descendants(self, run_id: str | None) -> Iterator[str]:
        stack = self.children.get(run_id, [])[::-1]
        while stack:
            yield (found := stack.pop())
            stack += self.children.get(found, [])[::-1]

    def with_ancestors(self, ids: Iterable[str]) -> set[str]:
        found: set[str] = set()
        for start in ids:
            at: str | None = start
            while at and at not in found:
                found.add(at)
                at = self.parents.get(at)
        return found

    def line_of(self, run_id: str) -> set[str]:
        """A run with its ancestors and descendants."""
        return {run_id, *self.ancestors(run_id), *self.descendants(run_id)}

    def search(self, text: str) -> set[str]:
        """The runs whose name, tags, hypothesis, levers and edge label together hold every word."""
        words, found = text.casefold().split(), set()
        for node in self.tree.nodes:
            edge, hypothesis = self.edges.get(node.id), node.hypothesis
            changed = [*edge.levers, edge.label] if edge else []
            parts = [node.name, *node.tags, *changed, hypothesis.expected if hypothesis else ""]
            whole = " ".join(parts).casefold()
            if all(word in whole or word == node.id for word in words):
                found.add(node.id)
        return found


def without_archived(tree: Tree) -> Tree:
    """Drops archived runs, except those with a descendant that is not archived, so that no lineage is cut."""
    if not any(node.archived for node in tree.nodes):
        return tree
    kept = Forest(tree).with_ancestors(node.id for node in tree.nodes if not node.archived)
    nodes, edges = [node for node in tree.nodes if node.id in kept], [e for e in tree.edges if e.child in kept]
    return Tree(nodes, edges, tree.production_without_experiment)
