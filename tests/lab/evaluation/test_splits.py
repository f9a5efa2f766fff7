import numpy as np
import pytest

from octvessel_cli.errors import InputError, UsageError
from octvessel_cli.lab.evaluation.splits import leave_one_subject_out, random_split, volume_matched
from tests.traced import picture_case

VOLUMES = np.random.default_rng(0).permutation(12) + 11.0
CASES = [picture_case(n, f"P{n % 12}", VOLUMES[n % 12]) for n in range(17)]


def patients(cases):
    return {case.patient for case in cases}


def test_no_patient_is_on_both_sides_and_no_scan_is_lost():
    folds = leave_one_subject_out(CASES)
    assert sorted(case.name for fold in folds for case in fold.test) == sorted(case.name for case in CASES)
    others = [*random_split(CASES, None, 0), *volume_matched(CASES, None, 0), *volume_matched(CASES, 9, 0)]
    assert [len(patients(fold.train)) for fold in others] == [4, 6, 9]
    for fold in folds + others:
        assert not patients(fold.train) & patients(fold.test)
        assert len(fold.train) + len(fold.test) == len(CASES)


@pytest.mark.parametrize("seed", range(3))
def test_each_training_patient_has_a_tested_neighbour_in_volume(seed):
    (fold,) = volume_matched(CASES, None, seed)
    trained, tested = (sorted({case.volume_mm3 for case in part}) for part in (fold.train, fold.test))
    assert np.abs(np.subtract(trained, tested)).tolist() == [1] * 6


def test_impossible_splits_are_refused():
    with pytest.raises(InputError, match="two patients"):
        leave_one_subject_out([picture_case(0, "A"), picture_case(1, "A")])
    with pytest.raises(InputError, match="volume_mm3"):
        volume_matched([picture_case(0), picture_case(1)], None, 0)
    with pytest.raises(UsageError, match="none of the 12"):
        random_split(CASES, 12, 0)
