"""Scanning the slide on the stage into a mapped slide."""

from parfocal.client.cases import CaseCalls
from parfocal.client.microscope import MicroscopeCalls
from parfocal.client.stitching import StitchCalls
from parfocal.contracts.microscope import ForgetScan, Region, Scanned, ScanSlide
from parfocal.contracts.stitching import NewTile, Scan


class StageScan(Scan):
    panorama: str  # a file, for `lab.file`
    retaken: int  # tiles that were blurred at first
    resumed: int  # tiles that an interrupted scan had taken already


class ScanCalls(StitchCalls, MicroscopeCalls, CaseCalls):
    def scan(
        self,
        name: str,
        *,
        objective: str | None = None,
        region_um: Region | None = None,
        case: str | None = None,
        replace: bool = False,
    ) -> StageScan:
        """Find the tissue at low power, take it at `objective`, then stitch and map it.

        After an interruption, the same call resumes, unless the slide has moved meanwhile.
        """
        if not replace:
            self._refuse_taken_name(name)
        if case is not None:
            self.case(case)
        objective = objective or self.microscope().objective
        taken = self._drive(ScanSlide, Scanned, name=name, objective=objective, region_um=region_um)
        tiles = [
            NewTile(name=f"tile {number}", **dict(tile))
            for number, tile in enumerate(taken.tiles, 1)
        ]
        scan = self._stitch_stored(
            tiles, name, pixel_size_um=taken.pixel_size_um, case=case, replace=replace
        )
        self._tell(ForgetScan, name=name)
        return StageScan(
            **dict(scan), **taken.model_dump(include={"panorama", "retaken", "resumed"})
        )
