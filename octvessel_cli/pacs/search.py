"""One search of a PACS, by C-FIND or QIDO-RS."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from pydicom import Dataset
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.status import STATUS_CANCEL, STATUS_PENDING, STATUS_SUCCESS, code_to_category

from octvessel_cli.dicom.common import item
from octvessel_cli.pacs import dimse, web
from octvessel_cli.pacs.nodes import Node, NodeError
from octvessel_cli.readers.dicom_file import text

Keys = dict[str, str]
"""By keyword. An empty value asks for that attribute."""

_FIND = "1.2.840.10008.5.1.4.1.2.2.1"  # Study Root
_PAGE = 100
_MOST_INSTANCES = 1000


@dataclass(frozen=True)
class Matches:
    found: list[Dataset]
    cut: bool = False
    """The PACS said that it stopped early. Many do so without saying."""


class Search(Protocol):
    def __call__(self, level: str, keys: Keys) -> Matches:
        """The matches at STUDY or SERIES level, or `NodeError`."""

    def instances(self, keys: Keys) -> list[Dataset]:
        """Some of the matching objects, with their study's attributes, as far as the protocol allows."""


@contextmanager
def searching(node: Node, title: str) -> Iterator[Search]:
    if node.is_web:
        with web.client(node) as service:
            yield _Qido(node, service)
        return
    with dimse.associated(node, title, [build_context(_FIND, dimse.PLAIN_SYNTAXES)]) as association:
        if not association.is_established:
            raise NodeError(f"{node.name} does not offer C-FIND in the Study Root model.")
        yield _Find(node, association)


@dataclass(frozen=True)
class _Find:
    node: Node
    association: Association

    def __call__(self, level: str, keys: Keys) -> Matches:
        link, request = self.association, item(QueryRetrieveLevel=level, **keys)
        if not "".join(keys.values()).isascii():
            request.SpecificCharacterSet = "ISO_IR 192"
        answers = list(link.send_c_find(request, _FIND)) if link.is_established else []
        status = answers[-1][0].get("Status") if answers else None
        if status is None:
            raise NodeError(f"{self.node.name} did not finish the search (it broke off). Try fewer days.")
        found = [
            match for each, match in answers if match and code_to_category(each.Status) == STATUS_PENDING
        ]
        ending = code_to_category(status)
        if not found and ending not in (STATUS_SUCCESS, STATUS_CANCEL):
            raise NodeError(
                f"{self.node.name} did not finish the search (status 0x{status:04X}). Try fewer days."
            )
        return Matches(found, cut=ending != STATUS_SUCCESS)

    def instances(self, keys: Keys) -> list[Dataset]:
        # The search is hierarchical: it finds objects only within a series that is named.
        return self("IMAGE", keys).found if keys.get("SeriesInstanceUID") else []


@dataclass(frozen=True)
class _Qido:
    node: Node
    service: web.Client

    def __call__(self, level: str, keys: Keys) -> Matches:
        """Page until nothing is new: a server may give fewer than it is asked for, or ignore the offset."""
        filters = {keyword: value for keyword, value in keys.items() if value}
        if level == "STUDY":
            search, unique = partial(self.service.search_for_studies), "StudyInstanceUID"
        else:
            study = filters.pop("StudyInstanceUID")
            search, unique = partial(self.service.search_for_series, study), "SeriesInstanceUID"
        matches: dict[str, Dataset] = {}
        cut = False
        while True:
            page = web.matches(self.node, search, limit=_PAGE, offset=len(matches), search_filters=filters)
            new = {key: match for match in page if (key := text(match, unique)) not in matches}
            if not new:
                return Matches(list(matches.values()), cut)
            matches |= new
            cut = self.service.got_only_part

    def instances(self, keys: Keys) -> list[Dataset]:
        filters = {keyword: value for keyword, value in keys.items() if value}
        search = self.service.search_for_instances
        return web.matches(self.node, search, limit=_MOST_INSTANCES, search_filters=filters)
