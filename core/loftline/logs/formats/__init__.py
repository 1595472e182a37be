"""One reader a format, picked by the file's first bytes. Each loads its library only when it is needed."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from loftline.logs.channels import Log, LogError

_HEAD_BYTES = 1 << 14  # a logger may write some noise, or a banner, before its header
# Signatures, as patterns for the first bytes, with the module and class that read them.
_READERS = {
    rb"PAR1": ("parquet", "ParquetLog"),
    rb"ULog\x01": ("ulog", "Px4Log"),
    rb"\xa3\x95|.*?\xa3\x95\x80\x80\x59FMT\x00": ("dataflash_binary", "BinaryDataFlash"),
    rb"(\xef\xbb\xbf|.*?\n)?FMT, ?\d+, ?\d+, ?\w+,": ("dataflash_text", "TextDataFlash"),
    rb"\x00.{7}[\xfe\xfd]": ("tlog", "TelemetryLog"),
    rb"MATLAB.{118}..(IM|MI)|\x89HDF": ("matlab", "MatlabLog"),
    rb"#ROSBAG V|\x89MCAP|SQLite format 3": ("rosbag", "RosLog"),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ("workbook", "Workbook"),
}
_BY_SUFFIX = {".mat": ("matlab", "MatlabLog"), ".tlog": ("tlog", "TelemetryLog")}  # these may have no signature
_REFUSED = {
    rb".*?H Product:Blackbox": "a raw Betaflight or INAV blackbox log; turn it into CSV with blackbox_decode",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed; unpack it",
    rb"ULogEnc": "an encrypted ULog; decrypt it with PX4's decrypt_logs.py",
    rb"\xbc[\x01\x02]\x00": "a Crazyflie SD-card log; decode it with Bitcraze's cfusdlog.py, and save it as CSV",
    rb".{16}BUILD [A-Z][a-z]{2} |DJI_LOG_V": "a DJI flight record; turn it into CSV with DatCon",
    rb"TDSm": "a LabVIEW TDMS file; turn it into Parquet or HDF5 with npTDMS",
    rb"MDF {5}|UnFinMF ": "an ASAM MDF file; export it as Parquet with asammdf",
    rb"ARROW1": "an Arrow file; write it as Parquet with pyarrow",
    rb"\x93NUMPY": "a NumPy array, which has no names; save it as CSV with a header",
}


def open_log(path: Path, encoding: str = "utf-8-sig", decimal: str | None = None, wanted: Sequence[str] = ()) -> Log:
    """`wanted` holds the names of all the channels that will be read, if they are known."""
    module, kind = _reader_of(path)
    settings = {"csv_table": (encoding, decimal), "folder": (encoding, decimal), "workbook": (decimal,)}
    reader = getattr(import_module(f"{__name__}.{module}"), kind)
    log: Log = reader(path, wanted) if module == "ulog" else reader(path, *settings.get(module, ()))
    return log


def files_of(path: Path) -> list[Path]:
    """A log is a file, or a folder of them."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))


def _reader_of(path: Path) -> tuple[str, str]:
    if path.is_dir():
        return ("rosbag", "RosLog") if (path / "metadata.yaml").exists() else ("folder", "TopicFolder")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    for signature, reader in _READERS.items():
        if re.match(signature, head, re.DOTALL):
            return reader
    for signature, advice in _REFUSED.items():
        if re.match(signature, head, re.DOTALL):
            raise LogError(f"it is {advice}")
    return _BY_SUFFIX.get(path.suffix.lower(), ("csv_table", "CsvLog")) if head else ("csv_table", "CsvLog")
