"""UIDs that derive from an object's inputs: a repeat is the same object, and a change is a new one."""

import json
import uuid

from pydicom.uid import UID

_NAMESPACE = uuid.UUID("6f0c7d1e-52b4-4c0b-9a3e-8d27c41f95aa")


def derive_uid(*inputs: object) -> UID:
    """The UID, under the 2.25 root that needs no registration, of any values that JSON or `str` can spell."""
    name = json.dumps(inputs, sort_keys=True, default=str)
    return UID(f"2.25.{uuid.uuid5(_NAMESPACE, name).int}")


IMPLEMENTATION_UID = derive_uid("implementation")
"""In the file meta information of everything that we write, and so the way to know our own files."""
