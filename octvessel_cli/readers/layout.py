"""From frames as stored to a cube in the package's axis convention."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace

import numpy as np

from octvessel_cli.anatomy.upright import is_upside_down
from octvessel_cli.readers.model import FoundScan
from octvessel_cli.readers.profiles import Profile
from octvessel_cli.readers.tissue import only_tissue
from octvessel_cli.scan import Note, NoteCode, Scan, Source, Spacing, checksum_of

_UPRIGHT_DEGREES = 3.0
_ASSUMED = Note(
    NoteCode.ORIENTATION, "The orientation is assumed; --flip-vertical swaps superior and inferior."
)


@dataclass(frozen=True)
class Layout:
    order: tuple[int, ...]
    """For each B-scan, the index of its stored frame."""
    origin: str
    """What the orientation was taken from."""
    assumed: bool
    reverse_depth: bool = False
    reverse_ascans: bool = False
    vertical: bool = False
    """The B-scans run down the fundus, so the two en-face axes change places last of all."""
    notes: tuple[Note, ...] = ()

    @classmethod
    def from_profile(cls, order: Iterable[int], profile: Profile) -> "Layout":
        return cls(
            order=tuple(order)[:: -1 if profile.reverse_bscans else 1],
            origin=f"profile {profile.name}",
            assumed=True,
            reverse_depth=profile.reverse_depth,
            reverse_ascans=profile.reverse_ascans,
            notes=(_ASSUMED,),
        )

    def rotated_by(self, degrees: float) -> "Layout":
        """Note how a header's raster lies on the fundus. The sides of a rotated one count as assumed."""
        texts = []
        if self.vertical:
            texts.append("The B-scans are vertical, so the cube was reoriented into horizontal ones.")
        if rotated := degrees > _UPRIGHT_DEGREES:
            texts.append(f"The raster is rotated by {degrees:.0f}°, and its pictures and directions with it.")
        notes = tuple(Note(NoteCode.ORIENTATION, text) for text in texts)
        return replace(self, assumed=self.assumed or rotated, notes=self.notes + notes)

    def flipped_vertically(self) -> "Layout":
        note = Note(NoteCode.ORIENTATION, "Superior and inferior were swapped on request.")
        noted = replace(self, assumed=True, notes=(*self.notes, note))
        if self.vertical:
            return replace(noted, reverse_ascans=not self.reverse_ascans)
        return replace(noted, order=self.order[::-1])

    def shape(self, stored: tuple[int, int, int]) -> tuple[int, int, int]:
        return stored[::-1] if self.vertical else stored

    def spacing(self, stored: Spacing) -> Spacing:
        return Spacing(stored.ascan_um, stored.depth_um, stored.bscan_um) if self.vertical else stored

    def assemble(
        self, frames: Iterable[np.ndarray], shape: tuple[int, int, int], dtype: np.dtype
    ) -> np.ndarray:
        """Copy each frame, in stored order, straight to its place. `shape` is the finished cube's."""
        voxels = np.empty(shape, dtype)
        target = voxels.transpose(2, 1, 0) if self.vertical else voxels
        target = target[:, :: -1 if self.reverse_depth else 1, :: -1 if self.reverse_ascans else 1]
        for place, frame in zip(np.argsort(self.order), frames, strict=True):
            target[place] = frame
        return voxels


def finish_scan(
    found: FoundScan,
    voxels: np.ndarray,
    source: Source,
    notes: Iterable[Note] = (),
    *,
    vertical: bool = False,
) -> Scan:
    """Make the `Scan`: keep only the tissue, turn it over if need be, and fill in the checksum of `source`.

    `vertical` is the layout's: panels and lettering lie in the frames as they were stored.
    """
    axes = (2, 1, 0) if vertical else (0, 1, 2)
    frames = voxels.transpose(axes)
    tissue = only_tissue(frames.copy() if found.keep_values else frames)
    kept = frames[:, *tissue.box].transpose(axes)
    notes = [*notes, *tissue.cropping, *(() if found.keep_values else tissue.changes)]
    spacing, stored = found.spacing, source.stored
    if kept.shape != voxels.shape:
        stored = None
        if found.sized:
            spacing = Spacing(*np.multiply(astuple(spacing), voxels.shape) / kept.shape)
    upside_down = is_upside_down(tissue.voxels.transpose(axes), spacing)
    voxels = np.ascontiguousarray(kept)
    lettered = [(slice(None), *box)[:: -1 if vertical else 1] for box in tissue.lettered]
    if upside_down:
        depth = voxels.shape[1]
        lettered = [
            (one, slice(depth - rows.stop, depth - rows.start), other) for one, rows, other in lettered
        ]
        for bscan in voxels:
            bscan[:] = bscan[::-1]
        notes.append(Note(NoteCode.REPAIRED, "The cube was upside down in depth, and was turned over."))
        stored = stored and replace(stored, depth_reversed=not stored.depth_reversed)
    return Scan(
        voxels=voxels,
        spacing=spacing,
        eye=found.eye,
        date=found.date,
        provenance=replace(found.provenance, notes=(*found.provenance.notes, *notes)),
        source=replace(
            source, checksum=checksum_of(voxels), stored=stored, lettered=tuple(lettered), vertical=vertical
        ),
    )
