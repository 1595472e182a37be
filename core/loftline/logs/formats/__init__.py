"""One reader a format, picked by the file's first bytes. Each loads its library only when it is needed."""

from pathlib import Path

from loftline.logs.channels import Log, LogError

_REFUSED = {
    b"PK\x03\x04": "it is a workbook or a zip archive; save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "it is a workbook; save the sheet as CSV",
    b"\x1f\x8b": "it is compressed with gzip; unpack it",
    b"FMT,": "it is a DataFlash log turned into text; give the .bin file that it came from",
}


def open_log(path: Path, encoding: str = "utf-8-sig", decimal: str | None = None) -> Log:
    with path.open("rb") as file:
        start = file.read(16)
    for signature, reason in _REFUSED.items():
        if start.startswith(signature):
            raise LogError(reason)
    if start.startswith(b"PAR1"):
        from loftline.logs.formats.parquet import ParquetLog

        return ParquetLog(path)
    if start.startswith(b"ULog\x01"):
        from loftline.logs.formats.ulog import Px4Log

        return Px4Log(path)
    if start.startswith(b"\xa3\x95"):
        from loftline.logs.formats.dataflash import DataFlashLog

        return DataFlashLog(path)
    if start[:1] == b"\0" and start[8:9] in (b"\xfe", b"\xfd"):
        from loftline.logs.formats.tlog import TelemetryLog

        return TelemetryLog(path)
    if path.suffix.lower() == ".mat":  # the oldest kind has no signature
        from loftline.logs.formats.matlab import MatlabLog

        return MatlabLog(path)
    from loftline.logs.formats.csv_table import CsvLog

    return CsvLog(path, encoding, decimal)
