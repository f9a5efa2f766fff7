"""Sending to a node, whichever protocol it speaks."""

from collections.abc import Generator, Sequence

from octvessel_cli.pacs import dimse, web
from octvessel_cli.pacs.nodes import Node, NodeError
from octvessel_cli.pacs.objects import Outcome, Outgoing, Verdict


def echo(node: Node, title: str) -> None:
    """Raise `NodeError` unless the node answers. `title` is our own AE title."""
    if node.is_web:
        web.echo(node)
    else:
        dimse.echo(node, title)


def store(node: Node, title: str, objects: Sequence[Outgoing]) -> Generator[Outcome, None, None]:
    """One outcome for each object, in order. `NodeError` ends them where the node is out of reach."""
    return web.store(node, objects) if node.is_web else dimse.store(node, title, objects)


def send_once(node: Node, title: str, objects: Sequence[Outgoing]) -> list[Outcome]:
    """As `store`, but it has an outcome for every object."""
    outcomes: list[Outcome] = []
    try:
        outcomes.extend(store(node, title, objects))
    except NodeError as error:
        outcomes += [Outcome(Verdict.LATER, str(error))] * (len(objects) - len(outcomes))
    return outcomes
