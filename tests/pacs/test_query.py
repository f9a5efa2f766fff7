"""Searching a PACS that cuts its answers short."""

import datetime
import random
from contextlib import contextmanager

import pytest
from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind
from typer.testing import CliRunner

from octvessel_cli.commands.app import app
from octvessel_cli.dicom.common import item
from octvessel_cli.pacs.nodes import NodeError
from octvessel_cli.pacs.search import Matches
from octvessel_cli.pacs.studies import find_studies


def study(number, date="20210314", time="101500"):
    return item(StudyInstanceUID=f"1.2.{number}", PatientID="P", StudyDate=date, StudyTime=time)


def within(value, key):
    first, dash, last = key.partition("-")
    return not key or (value == key if not dash else bool(value) and first <= value <= (last or "9"))


class Limited:
    """A PACS that gives so many studies at most."""

    def __init__(self, studies, limit, says_so=False, by_time="yes"):
        self.studies, self.limit, self.says_so, self.by_time, self.asked = studies, limit, says_so, by_time, 0

    def __call__(self, level, keys):
        self.asked += 1
        if keys["StudyTime"] and self.by_time == "refused":
            raise NodeError("HTTP 400.")
        keywords = ["StudyDate"] if self.by_time == "ignored" else ["StudyDate", "StudyTime"]
        found = [each for each in self.studies if all(within(each[key].value, keys[key]) for key in keywords)]
        return Matches(found[: self.limit], self.says_so and len(found) > self.limit)

    def instances(self, keys):
        return []


@pytest.mark.parametrize("seed", range(20))
def test_every_study_is_found_whatever_the_limit(seed):
    chance = random.Random(seed)
    minutes = chance.sample(range(24 * 60), chance.randint(0, 40))
    dates = ["20201231", "20210101", "20210102", "20240229"][: chance.randint(1, 4)]
    studies = [
        study(each, chance.choice(dates), f"{each // 60:02}{each % 60:02}{chance.choice(['', '00', '59.9'])}")
        for each in minutes
    ]
    since = chance.choice([None, datetime.date(2021, 1, 1)])
    matches = find_studies(Limited(studies, chance.randint(2, 9), chance.random() < 0.5), {}, since, None)
    wanted = [each.StudyInstanceUID for each in studies if not since or each.StudyDate > "2021"]
    assert (sorted(each.StudyInstanceUID for each in matches.found), matches.cut) == (sorted(wanted), False)


def test_a_pacs_with_no_limit_is_asked_just_twice_more():
    pacs = Limited([study(day, f"202103{day}") for day in range(10, 30)], 99)
    assert (len(find_studies(pacs, {}, None, None).found), pacs.asked) == (20, 3)


@pytest.mark.parametrize("by_time", ["yes", "ignored", "refused"])
@pytest.mark.parametrize(("limit", "cut"), [(3, True), (99, False)])
def test_a_cut_that_halving_cannot_undo_is_named_and_no_other(by_time, limit, cut):
    studies = [*map(study, range(5)), *([study(9, "20220101")] if cut else [])]
    assert find_studies(Limited(studies, limit, by_time=by_time), {}, None, None).cut is cut


def test_a_cut_among_undated_studies_is_named():
    studies = [study(0, ""), *(study(day, f"202103{day}") for day in range(10, 15)), study(1, "")]
    assert find_studies(Limited(studies, 3), {}, None, None).cut


@contextmanager
def find_scp(studies, ending, modalities=("OPT",)):
    """It gives three matches at most, and then ends with this status. Each study has these series."""

    def find(event):
        asked = event.identifier
        if asked.QueryRetrieveLevel == "SERIES":
            series = [
                (0xFF00, item(SeriesInstanceUID=f"{asked.StudyInstanceUID}.{number}", Modality=modality))
                for number, modality in enumerate(modalities)
                if asked.Modality in ("", modality)
            ]
            yield from series[:3]
            return
        matches = Limited(studies, 3, True)(
            "STUDY", {key: asked[key].value for key in ("StudyDate", "StudyTime")}
        )
        yield from ((0xFF00, each) for each in matches.found)
        if matches.cut:
            yield ending, None

    entity = AE("PACS")
    entity.add_supported_context(StudyRootQueryRetrieveInformationModelFind, uid.ExplicitVRLittleEndian)
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_FIND, find)])
    try:
        yield f"PACS@127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()


@pytest.mark.parametrize(
    ("ending", "days", "listed", "code"), [(0, range(10, 16), 6, 0), (0xA700, [10] * 6, 3, 5)]
)
def test_pull_lists_all_by_c_find_or_names_the_cut(ending, days, listed, code):
    with find_scp([study(number, f"202103{day}") for number, day in enumerate(days)], ending) as node:
        result = CliRunner().invoke(app, ["pull", node, "--patient-id", "P", "--list"])
    assert (len(result.stdout.splitlines()), result.exit_code) == (listed, code)
    assert ("cut the list of studies short" in result.stderr) == bool(code)


@pytest.mark.parametrize(
    ("modalities", "listed", "code"),
    [("OT OT SR SEG OPT OP", 2, 0), ("OT OPT OPT OPT OPT", 3, 5), ("OPT OPT", 2, 0)],
)
def test_a_cut_among_series_is_undone_or_named_though_their_number_is_not_stated(modalities, listed, code):
    with find_scp([study(1)], 0, modalities.split()) as node:
        result = CliRunner().invoke(app, ["pull", node, "--patient-id", "P", "--list"])
    assert (len(result.stdout.splitlines()), result.exit_code) == (listed, code)
