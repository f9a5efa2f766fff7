"""Why a job ended without a result, in words for a user. Every command and worker tells it this way."""

import errno
import traceback
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from octvessel_cli.errors import InputError, OctvesselError, SetupError
from octvessel_cli.networks.gpu import card_fault

_NO_ROOM = {errno.ENOSPC, errno.EROFS, getattr(errno, "EDQUOT", errno.ENOSPC)}


class Cause(Enum):
    INPUT = auto()
    """Another try would end the same."""
    SETUP = auto()
    """No other scan would fare better."""
    DISK = auto()
    """The disk takes nothing more, which is not the scan's fault."""
    ERROR = auto()
    CRASH = auto()
    """The process died or ran out of memory, or its graphics card failed."""
    TIMEOUT = auto()


@dataclass(frozen=True)
class Failure:
    cause: Cause
    reason: str
    exit_code: int = 1

    @property
    def may_be_chance(self) -> bool:
        """Whether another try, in a new process, could end better."""
        return self.cause in (Cause.ERROR, Cause.CRASH, Cause.TIMEOUT)

    @classmethod
    def of(cls, error: Exception, *, private: bool = False) -> "Failure":
        """Describe an error for a user.

        A `private` reason quotes no path and no library's words, which may name the patient.
        """
        if isinstance(error, SetupError):
            return cls(Cause.SETUP, str(error), error.exit_code)
        full = any(getattr(each, "errno", None) in _NO_ROOM for each in (error, error.__cause__))
        if isinstance(error, InputError if private else OctvesselError):
            return cls(Cause.DISK if full else Cause.INPUT, str(error), error.exit_code)
        if isinstance(fault := error.__cause__ if isinstance(error, OctvesselError) else error, OSError):
            where = f" ({fault.filename})" if fault.filename and not private else ""
            what = fault.strerror or (type(fault).__name__ if private else fault)
            return cls(Cause.DISK if full else Cause.ERROR, f"Could not finish: {what}{where}.")
        if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):  # PyTorch's RuntimeError
            return cls(Cause.CRASH, "Could not finish: out of memory. Close other programs, and try again.")
        if words := card_fault(error):
            advice = "Close other programs that use it, or give --device cpu."
            return cls(Cause.CRASH, f"Could not finish: {words}. {advice}")
        bug = f"Could not finish, because of a bug in octvessel: {type(error).__name__}"
        if private:
            place = traceback.extract_tb(error.__traceback__)[-1]
            return cls(Cause.ERROR, f"{bug} in {Path(place.filename).name}, line {place.lineno}.")
        return cls(Cause.ERROR, f"{bug}: {error}. Set OCTVESSEL_DEBUG=1 for a traceback to report.")
