"""A scan as a standard Ophthalmic Tomography image, with its voxels unchanged."""

import hashlib
import struct
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag
from pydicom.uid import OphthalmicTomographyImageStorage

from octvessel_cli.dicom.common import MAKER, PLACEHOLDER_SERIAL, code, instance_reference, item, save
from octvessel_cli.dicom.geometry import NOMINAL_ORIENTATION, caveats, decimals, nominal_positions
from octvessel_cli.dicom.header import shared_header, source_checksum
from octvessel_cli.dicom.patient import copy_attributes
from octvessel_cli.dicom.uids import derive_uid
from octvessel_cli.errors import InputError
from octvessel_cli.scan import Scan
from octvessel_cli.version import __version__
from octvessel_cli.wording import EYE_ABBREVIATIONS, RESEARCH_ONLY

_SERIES_NUMBER = 9000
_EQUIPMENT = {
    "Manufacturer": "Unknown",
    "ManufacturerModelName": "Unknown",
    "DeviceSerialNumber": PLACEHOLDER_SERIAL,
    "SoftwareVersions": "Unknown",
}
_ZERO_IF_UNKNOWN = (
    "DepthSpatialResolution",
    "MaximumDepthDistortion",
    "AlongScanSpatialResolution",
    "MaximumAlongScanDistortion",
    "AcrossScanSpatialResolution",
    "MaximumAcrossScanDistortion",
    "IlluminationWaveLength",
    "IlluminationPower",
    "IlluminationBandwidth",
)
_EMPTY_IF_UNKNOWN = (
    "AxialLengthOfTheEye",
    "HorizontalFieldOfView",
    "EmmetropicMagnification",
    "IntraOcularPressure",
)
_EMPTY = (
    "PupilDilated",
    "RefractiveStateSequence",
    "LightPathFilterTypeStackCodeSequence",
    "AcquisitionContextSequence",
    "PositionReferenceIndicator",
    "OphthalmicAnatomicReferencePointXCoordinate",
    "OphthalmicAnatomicReferencePointYCoordinate",
)


def require_eye(scan: Scan) -> None:
    if scan.eye is None:
        raise InputError(
            "This scan has to be written as a DICOM OPT, which must name the eye, and the eye is unknown. "
            "Give --eye R or --eye L."
        )


def opt_header(scan: Scan) -> Dataset:
    """Everything of the scan's OPT but the pixels. Raises `InputError` for an unknown eye."""
    opt = volume_header(scan)
    opt.add(_frame_groups(len(scan.voxels), scan.spacing.bscan_um))
    return opt


def volume_header(scan: Scan, *, as_read: bool = False) -> Dataset:
    """`opt_header` without what it says of each frame. `as_read`: nobody can have edited the voxels."""
    require_eye(scan)
    source = scan.source.header if scan.source else Dataset()
    opt = shared_header(scan)
    _add_device(opt, source)
    _add_image(opt, scan)
    opt.ImageComments = " ".join([f"{RESEARCH_ONLY}.", *caveats(scan, nominal=True)])
    if source.get("SOPInstanceUID"):
        opt.SourceImageSequence = [instance_reference(source)]

    known = as_read or (scan.source and scan.source.keyed)
    checksum = source_checksum(scan) if known else hashlib.sha256(scan.voxels.data).hexdigest()
    uid = derive_uid("opt", opt.to_json_dict(), checksum, asdict(scan.spacing), __version__)
    opt.SOPClassUID = OphthalmicTomographyImageStorage
    opt.SOPInstanceUID = uid
    opt.SeriesInstanceUID = derive_uid("series", uid)
    opt.FrameOfReferenceUID = derive_uid("space", uid)
    opt.Modality = "OPT"
    opt.SeriesDescription = f"RESEARCH OCT raster {EYE_ABBREVIATIONS[scan.eye]}"
    opt.SeriesNumber = _SERIES_NUMBER
    opt.InstanceNumber = opt.AcquisitionNumber = 1
    _add_frames(opt, scan)
    return opt


def with_pixels(header: Dataset, scan: Scan) -> Dataset:
    """The whole OPT in memory. `header` stays as it is."""
    opt = Dataset()
    opt.update(header)
    opt.PixelData = scan.voxels.tobytes()
    return opt


def save_opt(header: Dataset, scan: Scan, path: Path) -> None:
    """Write the whole OPT from either header, without the two copies of the cube that pydicom makes."""
    voxels = np.ascontiguousarray(scan.voxels, scan.voxels.dtype.newbyteorder("<"))
    padding = bytes(voxels.nbytes % 2)
    save(header[: Tag("PerFrameFunctionalGroupsSequence")], path)
    with path.open("ab") as file:
        file.write(_encoded_frame_groups(len(voxels), scan.spacing.bscan_um))
        vr = b"OB" if voxels.itemsize == 1 else b"OW"
        file.write(struct.pack("<HH2s2xL", 0x7FE0, 0x0010, vr, voxels.nbytes + len(padding)))
        file.write(voxels.data)
        file.write(padding)


def _add_device(opt: Dataset, source: Dataset) -> None:
    unknown = _EQUIPMENT | dict.fromkeys(_ZERO_IF_UNKNOWN, 0.0) | dict.fromkeys(_EMPTY_IF_UNKNOWN)
    opt.update(item(**unknown, **dict.fromkeys(_EMPTY)))
    copy_attributes(source, opt, unknown)
    opt.DetectorType = "INT"
    opt.AcquisitionDeviceTypeCodeSequence = [code("392012008", "SCT", "Optical Coherence Tomography Scanner")]
    opt.ContributingEquipmentSequence = [
        item(
            Manufacturer=MAKER,
            SoftwareVersions=__version__,
            PurposeOfReferenceCodeSequence=[code("109103", "DCM", "Modifying Equipment")],
        )
    ]


def _add_image(opt: Dataset, scan: Scan) -> None:
    # ORIGINAL would demand the time and duration of each frame, which an export does not give.
    opt.ImageType = ["DERIVED", "PRIMARY"]
    opt.AcquisitionDateTime = f"{opt.ContentDate}{opt.ContentTime}"
    opt.AnatomicRegionSequence = [_retina()]
    opt.ScanPatternTypeCodeSequence = [code("128280", "DCM", "Raster B-scan pattern")]
    opt.OphthalmicVolumetricPropertiesFlag = "YES"
    opt.NumberOfFrames, opt.Rows, opt.Columns = scan.voxels.shape
    opt.BitsAllocated = opt.BitsStored = 8 * scan.voxels.itemsize
    opt.HighBit = opt.BitsStored - 1
    opt.SamplesPerPixel = 1
    opt.PixelRepresentation = 0
    opt.PhotometricInterpretation = "MONOCHROME2"
    opt.PresentationLUTShape = "IDENTITY"
    opt.BurnedInAnnotation = "NO"
    opt.ConcatenationFrameOffsetNumber = 0
    opt.InConcatenationNumber = opt.InConcatenationTotalNumber = 1


def _add_frames(opt: Dataset, scan: Scan) -> None:
    step_mm = scan.spacing.bscan_um / 1000
    measures = item(
        PixelSpacing=decimals([scan.spacing.depth_um / 1000, scan.spacing.ascan_um / 1000]),
        SliceThickness=decimals([step_mm]),
        SpacingBetweenSlices=decimals([step_mm]),
    )
    anatomy = item(AnatomicRegionSequence=[_retina()], FrameLaterality=opt.ImageLaterality)
    opt.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[measures],
            PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(NOMINAL_ORIENTATION.flat))],
            FrameAnatomySequence=[anatomy],
        )
    ]
    organisation = derive_uid("dimensions", opt.SOPInstanceUID)
    opt.DimensionOrganizationSequence = [item(DimensionOrganizationUID=organisation)]
    opt.DimensionIndexSequence = [
        item(
            DimensionOrganizationUID=organisation,
            DimensionIndexPointer=Tag(keyword),
            FunctionalGroupPointer=Tag("FrameContentSequence"),
        )
        for keyword in ("StackID", "InStackPositionNumber")
    ]


def _frame_groups(count: int, step_um: float) -> DataElement:
    groups = [
        item(
            FrameContentSequence=[
                item(StackID="1", InStackPositionNumber=number, DimensionIndexValues=[1, number])
            ],
            PlanePositionSequence=[item(ImagePositionPatient=decimals(position))],
        )
        for number, position in enumerate(nominal_positions(count, step_um / 1000, NOMINAL_ORIENTATION), 1)
    ]
    return DataElement("PerFrameFunctionalGroupsSequence", "SQ", groups)


@lru_cache(maxsize=16)
def _encoded_frame_groups(count: int, step_um: float) -> bytes:
    """An archive's cubes share a few rasters, and encoding these takes longer than writing the voxels."""
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    write_data_element(buffer, _frame_groups(count, step_um))
    return buffer.getvalue()


def _retina() -> Dataset:
    return code("5665001", "SCT", "Retina")
