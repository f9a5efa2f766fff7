"""Small simulated scans that tests share. Every size and spacing differs."""

from dataclasses import replace
from functools import cache

import torch

from octvessel_cli.anatomy.layer_network import load_layer_network
from octvessel_cli.anatomy.surfaces import find_anatomy
from octvessel_cli.lab.simulation.cubes import Acquisition, simulate

SMALL = Acquisition(shape=(96, 330, 150), size_um=(4320, 1980, 4800))


@cache
def small_scan(seed=1, severity=0.0, **changes):
    return simulate(seed, severity=severity, acquisition=replace(SMALL, **changes))


def anatomy_of(scan):
    return find_anatomy(scan, load_layer_network(torch.device("cpu")))


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())
