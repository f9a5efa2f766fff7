"""Jobs on a real spool, with the worker's tasks done in this process."""

import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pydicom
import pytest
from pydicom import uid

from octvessel_cli.errors import InputError, UsageError
from octvessel_cli.history import Review
from octvessel_cli.jobs.correct import sign_off
from octvessel_cli.jobs.failure import Cause, Failure
from octvessel_cli.jobs.processor import Processor
from octvessel_cli.pacs import outbox, overview, work
from octvessel_cli.pacs.intake import Intake
from octvessel_cli.pacs.jobs import MOST_INTERRUPTIONS, Jobs
from octvessel_cli.pacs.nodes import kinds_to_make
from octvessel_cli.pacs.spool import Spool
from octvessel_cli.pacs.tasks import StepKind
from octvessel_cli.result.layout import Outputs
from octvessel_cli.result.stored import load_result, read_summary
from octvessel_cli.scan import Eye, Spacing
from tests.builders import make_scan
from tests.pacs import light
from tests.pacs.peers import (
    AFTER_A_PHOTO,
    RESULTS_OF_A_SCAN,
    Pacs,
    arrive,
    companion,
    config_for,
    cube,
    cube_with_vessels,
    free_port,
    its_photo,
)
from tests.photographed import tree_scan, vessel_share
from tests.readers.builders import pick

DAY = 86400
MANY_CAPTURES = uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage


class Died(BaseException):
    """Stands for `kill -9`."""


class Site:
    """The listener's parts, started as it starts them, and moved by hand."""

    def __init__(self, folder, *send_to, **tables):
        self.config = config = config_for(folder, *send_to, **tables)
        self.spool, self.nodes = Spool(folder, create=True), config.all_nodes(send_to)
        self.intake, self.jobs = Intake(self.spool, config.listen), Jobs(self.spool, config, self.nodes)
        self.couriers = [outbox.Courier(self.spool, node, "OCTVESSEL") for node in self.nodes]
        self.done = []
        self.intake.recover()
        self.jobs.recover()
        outbox.resume(self.spool, self.nodes)

    def perform(self, task):
        self.done.append(task.step)
        outputs = Outputs.parse(exports=kinds_to_make(self.nodes) & {"pdf", "bscans"})
        return work.perform(task, Processor(outputs=outputs, loader=light.load), self.config.analysis.reading)

    def take(self, *datasets, worker=None):
        for dataset in datasets:
            arrive(self.intake, dataset)
        while self.jobs.do_next(worker or self.perform):
            pass
        for courier in self.couriers:
            courier.deliver_due()
        return self

    @property
    def states(self):
        return [job.state for job in overview.list_jobs(self.spool)]

    @property
    def notes(self):
        return "\n".join(part.note for job in overview.list_jobs(self.spool) for part in job.parts)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def site(folder, pacs):
    return Site(folder, pacs.address)


def descriptions(pacs):
    return [dataset.SeriesDescription for dataset in pacs.stored]


def blank_cube(**attributes):
    """Its result, of quality fail, is quick to write."""
    scan = make_scan()
    return cube(scan=replace(scan, voxels=scan.voxels // 2), **attributes)


def test_a_study_waits_for_its_quiet_period_which_each_object_starts_anew(folder, pacs, skip_ahead):
    site = Site(folder, pacs.address, listen={"quiet_seconds": 100}).take(blank_cube())
    skip_ahead(60)
    site.take(companion(uid.EncapsulatedPDFStorage))
    skip_ahead(60)
    assert not site.take().done
    skip_ahead(60)
    assert descriptions(pacs) == [] != site.take().done
    assert descriptions(pacs) == ["RESEARCH analysis failed OD"]
    assert site.states == ["done"]
    assert "Quality: fail. No retina" in site.notes
    assert "Set aside: It is DICOM, but no OCT scan: Encapsulated PDF." in site.notes


def test_a_photo_in_a_study_of_its_own_finds_only_its_patients_eye(site, pacs):
    site.take(cube_with_vessels(), cube(scan=make_scan(eye=Eye.LEFT)))
    site.take(its_photo(StudyInstanceUID="1.2.3", PatientID="ANOTHER"))
    assert len(pacs.stored) == 2 * RESULTS_OF_A_SCAN
    site.take(its_photo(StudyInstanceUID="1.2.4"))
    assert sorted(descriptions(pacs)[2 * RESULTS_OF_A_SCAN :]) == AFTER_A_PHOTO
    assert (site.done.count(StepKind.SCAN), site.done.count(StepKind.PHOTO)) == (2, 1)
    assert site.states == ["done"] * 3
    assert len(list(site.spool.studies.glob("*/results/*"))) == 2


def test_a_copy_with_other_bytes_is_kept_and_makes_nothing_new(site, pacs):
    site.take(blank_cube()).take(blank_cube(InstitutionalDepartmentName="Added by the PACS"))
    assert len(pacs.stored) == 1
    assert len(list(site.spool.studies.glob("*/received/*"))) == 2
    assert "1 replaced by a later object" in site.notes


def test_an_opt_among_our_results_starts_no_loop_even_after_its_study_has_left(folder, pacs, skip_ahead):
    site = Site(folder, pacs.address, analysis={"size_mm": "2x1.5x0.6"}).take(cube())
    assert uid.OphthalmicTomographyImageStorage in {dataset.SOPClassUID for dataset in pacs.stored}
    skip_ahead(8 * DAY)
    assert site.intake.remove_one_finished()
    assert site.take(*pacs.stored).states == []


def test_an_object_that_comes_during_the_survey_is_not_missed(site):
    frames = [pick(blank_cube(), [number]) for number in range(13)]

    def worker(task):
        answer = site.perform(task)
        if frames:
            arrive(site.intake, frames.pop())
        return answer

    site.take(*(frames.pop(0) for _ in range(12)), worker=worker)
    assert site.done == [StepKind.SURVEY, StepKind.SURVEY, StepKind.SCAN]
    assert "13 B-scans" in overview.list_jobs(site.spool)[0].parts[1].subject


@pytest.mark.parametrize(
    ("dataset", "words"),
    [
        (companion(uid.RawDataStorage, Modality="OPT"), "Raw Data Storage"),
        (companion("1.2.840.10008.5.1.4.1.1.12.77", Manufacturer="Carl Zeiss Meditec"), "scrambled Zeiss"),
        (companion("1.2.3.4", Modality="OPT"), "no readable scan"),
        (companion(MANY_CAPTURES, Modality="OPT", Rows=9, NumberOfFrames=49), "no readable scan"),
    ],
)
def test_a_study_with_no_readable_scan_needs_a_person_and_stays_until_dismissed(
    site, skip_ahead, dataset, words
):
    assert site.take(dataset).states == ["failed"]
    assert words in overview.problems(site.spool)[-1]
    skip_ahead(400 * DAY)
    assert not site.intake.remove_one_finished()
    overview.dismiss(site.spool, [1])
    assert overview.problems(site.spool) == ["No listener is running on this spool."]
    assert not site.intake.remove_one_finished()
    skip_ahead(8 * DAY)
    assert site.intake.remove_one_finished()


@pytest.mark.parametrize(
    "dataset",
    [
        companion(uid.SecondaryCaptureImageStorage, Modality="OT", Rows=9),
        companion(uid.SecondaryCaptureImageStorage, Modality="OPT", Rows=9),
        companion(uid.EncapsulatedPDFStorage, Modality="OPT"),
        companion(uid.EnhancedMRImageStorage, Modality="MR", Rows=9, NumberOfFrames=49),
        companion(uid.RawDataStorage, Modality="OPV", Manufacturer="Carl Zeiss Meditec"),
        companion(uid.RawDataStorage, Modality="OP", Manufacturer="Carl Zeiss Meditec"),
    ],
)
def test_a_study_with_nothing_like_oct_needs_nobody_and_expires(site, skip_ahead, dataset):
    assert site.take(dataset).states == ["done"]
    assert "nothing like an OCT scan" in site.notes
    assert not site.intake.remove_one_finished()
    skip_ahead(8 * DAY)
    assert site.intake.remove_one_finished()


def test_a_wide_field_photo_is_registered(site, pacs):
    wide = uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage
    site.take(its_photo(SOPClassUID=wide, StudyInstanceUID="1.2.4"), cube_with_vessels())
    assert descriptions(pacs).count("RESEARCH registered photo OD") == 2


@pytest.fixture
def frames():
    """A square field in 20 files."""
    whole = cube(scan=make_scan((20, 40, 24), Spacing(ascan_um=50, bscan_um=60, depth_um=15)))
    return [pick(whole, [number]) for number in range(20)]


def test_a_suspected_part_waits_for_the_rest_even_over_a_restart(folder, pacs, frames, skip_ahead):
    def start():
        return Site(folder, pacs.address, listen={"quiet_seconds": 10})

    site = start().take(*frames[:12])
    for seconds in (11, 590):
        skip_ahead(seconds)
        assert site.take().done == [StepKind.SURVEY]
    assert "waits 600 s for the rest" in site.notes
    skip_ahead(DAY)
    site = start().take()
    skip_ahead(599)
    site.take(*frames[12:])
    skip_ahead(5)  # the part's time is up, and the study is not yet quiet
    assert StepKind.SCAN not in site.take().done
    skip_ahead(6)
    assert site.take().states == ["done"]
    assert (len(pacs.stored), len(verdicts(pacs))) == (RESULTS_OF_A_SCAN, 1)


@pytest.mark.parametrize("hurried", [False, True])
def test_a_part_that_stays_alone_is_analysed_in_the_end_or_on_request(
    folder, pacs, frames, skip_ahead, hurried
):
    for frame in frames:  # blank, since a failure is quick to write
        frame.PixelData = bytes(len(frame.PixelData))
    site = Site(folder, pacs.address, listen={"quiet_seconds": 10}).take(*frames[:12])
    skip_ahead(11)
    assert site.take().states == ["waiting"]
    if hurried:
        overview.retry(site.spool, [1])
    else:
        skip_ahead(601)
    assert site.take().states == ["done"]


def assert_replaced(first, second):
    series = {dataset.SeriesNumber: dataset for dataset in first}
    assert len(second) == RESULTS_OF_A_SCAN
    for new in second:
        old = series[new.SeriesNumber]
        assert new.SeriesDescription.startswith("RESEARCH revised")
        if new.Modality == "SR":
            (named,) = new.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
            assert named.ReferencedSOPInstanceUID == old.SOPInstanceUID
        else:
            assert f"It replaces the series {old.SeriesInstanceUID}." in new.ImageComments


def test_a_volume_that_grows_says_what_it_replaces_though_it_had_a_gap_meanwhile(site, pacs, frames):
    site.take(*frames[:12])
    first = list(pacs.stored)
    assert site.take(*frames[15:]).states == ["failed"]
    assert site.take(*frames[12:15]).states == ["done"]
    assert_replaced(first, pacs.stored[len(first) :])
    assert len(list(site.spool.studies.glob("*/results/*"))) == 1


def test_a_scan_that_comes_again_with_other_voxels_says_what_it_replaces_once(site, pacs):
    first, other_eye = cube(), cube(scan=make_scan(eye=Eye.LEFT))
    site.take(first).take(cube(1, SOPInstanceUID=first.SOPInstanceUID))
    site.take(cube(1, SOPInstanceUID=first.SOPInstanceUID, InstitutionalDepartmentName="Added by the PACS"))
    assert_replaced(pacs.stored[:RESULTS_OF_A_SCAN], pacs.stored[RESULTS_OF_A_SCAN:])
    site.take(other_eye)
    assert not any("revised" in each for each in descriptions(pacs)[2 * RESULTS_OF_A_SCAN :])
    site.take(blank_cube(SOPInstanceUID=first.SOPInstanceUID))
    assert descriptions(pacs)[-1] == "RESEARCH revised analysis failed OD"


def test_a_scan_that_comes_again_is_analysed_though_its_earlier_result_was_deleted(site, pacs):
    first = blank_cube()
    shutil.rmtree(next(site.take(first).spool.studies.glob("*/results")))
    assert site.take(blank_cube(SOPInstanceUID=first.SOPInstanceUID, PatientID="PUT-RIGHT")).states == [
        "done"
    ]
    assert [dataset.PatientID for dataset in pacs.stored] == ["P-0417", "PUT-RIGHT"]


def test_a_photo_that_breaks_the_worker_costs_only_the_registration_and_can_be_retried(site, pacs):
    def worker(task):
        with_photo = task.step is StepKind.PHOTO or (task.step is StepKind.SCAN and task.photos)
        return Failure(Cause.CRASH, "It crashed.") if with_photo else site.perform(task)

    assert site.take(its_photo(), cube_with_vessels(), worker=worker).states == ["failed"]
    assert len(pacs.stored) == RESULTS_OF_A_SCAN
    assert "It crashed. Set aside after 3 tries." in site.notes
    overview.retry(site.spool, [1])
    assert site.take().states == ["done"]
    assert sorted(descriptions(pacs)[RESULTS_OF_A_SCAN:]) == AFTER_A_PHOTO


def verdicts(pacs):
    return [dataset for dataset in pacs.stored if dataset.Modality == "SR"]


def mirrored_cube():
    return cube(scan=tree_scan(share=vessel_share()[::-1]))


def test_a_scan_that_its_photo_shows_to_be_mirrored_never_reaches_the_pacs_as_pass(site, pacs):
    assert site.take(mirrored_cube(), its_photo()).states == ["done"]
    assert site.done == [StepKind.SURVEY, StepKind.SCAN]
    assert len(pacs.stored) == RESULTS_OF_A_SCAN
    assert all(description.endswith("(review)") for description in descriptions(pacs))
    assert "Not registered. The photo fits only with superior and inferior swapped" in site.notes


def test_a_late_photo_that_shows_a_mirror_sends_every_object_anew_and_names_what_it_replaces(site, pacs):
    site.take(mirrored_cube()).take(its_photo())
    assert [each.endswith("(review)") for each in descriptions(pacs)] == [False] * RESULTS_OF_A_SCAN + [
        True
    ] * RESULTS_OF_A_SCAN
    first, second = verdicts(pacs)
    (replaced,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert replaced.ReferencedSOPInstanceUID == first.SOPInstanceUID


def test_a_full_disk_costs_a_scan_no_tries(site, skip_ahead):
    for _ in range(5):
        site.take(blank_cube(), worker=lambda task: Failure(Cause.DISK, "No space."))
        skip_ahead(11)
    assert site.take().states == ["done"]


def test_only_a_scan_that_keeps_killing_the_listener_is_set_aside(folder, pacs):
    def die(task):
        raise Died

    arrive(Site(folder, pacs.address).intake, blank_cube())
    for _ in range(MOST_INTERRUPTIONS):
        site = Site(folder, pacs.address)
        assert site.states == ["waiting"]
        with pytest.raises(Died):
            site.take(worker=die)
    assert Site(folder, pacs.address).states == ["failed"]


def test_a_death_at_any_write_loses_nothing(tmp_path, pacs, monkeypatch):
    """It dies at the first write, then at the second, and so on, from reception to removal."""
    dataset, made, countdown = blank_cube(), tmp_path / "made", [-1]

    def mortal(function, counts=lambda *_: True):
        def wrapped(*arguments, **options):
            countdown[0] -= counts(*arguments)
            if countdown[0] == 0:
                countdown[0] = -1
                raise Died
            return function(*arguments, **options)

        return wrapped

    def process(self, scan, out, photos, previous, real=Processor.__call__):
        if not made.exists():
            real(self, scan, made)
        return read_summary(shutil.copytree(made, out))

    monkeypatch.setattr(Processor, "__call__", process)
    monkeypatch.setattr(Spool, "rows", mortal(Spool.rows, lambda _, text, *rest: "SELECT" not in text[:20]))
    for name in ("rename", "link"):
        monkeypatch.setattr(os, name, mortal(getattr(os, name)))
    for moment in range(1, 100):
        pacs.stored.clear()
        settings = (tmp_path / str(moment), pacs.address)
        site, acknowledged = Site(*settings, listen={"keep_days": 0}), False
        countdown[0] = moment
        try:
            arrive(site.intake, dataset)
            acknowledged = True
            site.take().intake.remove_one_finished()
            break
        except Died:
            site = Site(*settings, listen={"keep_days": 0}).take(*[] if acknowledged else [dataset])
        site.intake.remove_one_finished()
        assert len({stored.SOPInstanceUID for stored in pacs.stored}) == 1, moment
        assert (site.states, list(site.spool.studies.iterdir())) == ([], []), moment
    assert 15 < moment < 99


def test_received_files_outlive_a_lost_database(site, folder, pacs):
    arrive(site.intake, blank_cube())
    site.spool.close()
    (folder / "spool.db").write_bytes(b"")
    assert Site(folder, pacs.address).take().states == ["done"]


def test_retries_back_off_to_a_minute_and_survive_a_restart(folder, skip_ahead, caplog):
    port = free_port()
    site = Site(folder, f"PACS@127.0.0.1:{port}").take(blank_cube())
    for seconds in (1, 2, 4, 8, 16, 32, 60, 60):
        assert caplog.messages[-1].endswith(f"Connection refused. Next try in {seconds} s.")
        assert seconds < 8 or not site.couriers[0].deliver_due()
        skip_ahead(seconds)
        assert site.couriers[0].deliver_due()
    skip_ahead(400 * DAY)
    assert not site.intake.remove_one_finished()
    assert "waited over 10 minutes" in overview.problems(site.spool)[-1]
    with Pacs(port=port) as pacs:
        site = Site(folder, pacs.address).take()
    assert (site.states, len(pacs.stored)) == (["done"], 1)
    skip_ahead(6.9 * DAY)
    assert not site.intake.remove_one_finished()
    skip_ahead(0.2 * DAY)
    assert site.intake.remove_one_finished()
    assert not [path for path in folder.rglob("*") if path.suffix == ".dcm"]


def test_a_result_that_is_rejected_while_it_waits_is_not_delivered(folder):
    port = free_port()
    Site(folder, f"PACS@127.0.0.1:{port}").take(blank_cube())
    (document,) = folder.rglob("result.json")
    sign_off(load_result(document.parent), Review("rejected", "Ann", "Blank"), "Ann")
    with Pacs(port=port) as pacs:
        site = Site(folder, pacs.address).take()
    assert (pacs.stored, site.couriers[0].deliver_due()) == ([], False)


def test_a_short_disk_sends_delivered_studies_away_early_and_no_others(site, monkeypatch, skip_ahead):
    site.take(blank_cube())
    arrive(site.intake, cube(StudyInstanceUID="1.2.3"))
    monkeypatch.setattr(site.spool, "free_bytes", lambda: 0)
    skip_ahead(601)
    assert [site.intake.remove_one_finished() for _ in range(2)] == [True, False]
    assert site.states == ["waiting"]


def test_a_corrected_address_gets_what_the_mistyped_one_was_owed(folder, pacs):
    Site(folder, f"PACS@127.0.0.1:{free_port()}").take(blank_cube())
    site = Site(folder, pacs.address).take()
    assert len(pacs.stored) == 1
    assert "no longer sends to" in site.notes


def test_a_pacs_of_captures_in_implicit_vr_gets_them_while_each_other_node_gets_its_kinds(folder, pacs):
    with Pacs([uid.SecondaryCaptureImageStorage], [uid.ImplicitVRLittleEndian]) as forum:
        nodes = {"research": {"address": pacs.address, "kinds": ["SR", "pdf"]}}
        site = Site(folder, forum.address, "research", nodes=nodes).take(cube())
    assert sorted(descriptions(pacs)) == ["RESEARCH measurements OD", "RESEARCH summary PDF OD"]
    assert len(forum.stored) == RESULTS_OF_A_SCAN - 3
    (summary,) = folder.glob("studies/*/results/*/dicom/summary.dcm")
    assert forum.stored[0].PixelData == pydicom.dcmread(summary).PixelData
    assert site.states == ["failed"]
    assert "does not accept Segmentation Storage" in site.notes
    with Pacs(port=forum.port) as upgraded:
        overview.retry(site.spool, [1])
        assert site.take().states == ["done"]
    assert sorted(dataset.Modality for dataset in upgraded.stored) == ["SEG", "SEG", "SR"]


def test_a_stored_spool_of_format_1_is_taken_up(folder, pacs):
    """It holds a delivered job, one that waits for its node, a failed one and one not yet looked at.

    Its result folders, which have a format of their own, are left out.
    """
    shutil.unpack_archive(Path(__file__).with_name("spool-format-1.zip"), folder)
    with closing(Spool(folder)) as spool:
        assert [job.state for job in overview.list_jobs(spool)] == ["done", "waiting", "failed", "waiting"]
    site = Site(folder, "pacs", nodes={"pacs": {"address": pacs.address}}).take()
    assert site.states == ["done", "done", "failed", "done"]
    assert sorted(dataset.StudyInstanceUID for dataset in pacs.stored) == ["1.2.2", "1.2.4"]


def test_a_later_format_and_a_folder_of_other_files_are_left_alone(site, folder, tmp_path):
    with closing(sqlite3.connect(folder / "spool.db")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="has format 2"):
        Spool(folder, create=True)
    with pytest.raises(UsageError, match="holds other files"):
        Spool(tmp_path, create=True)
