"""OWL-ViT's files, from a folder or from Hugging Face."""

from __future__ import annotations

import importlib
import json
import mmap
from pathlib import Path
from types import ModuleType

import numpy as np
import safetensors

from symvqa.datasets.documents import PathLike, read_json
from symvqa.datasets.files import fields, typed
from symvqa.language.errors import InputError, located
from symvqa.models.photographs.network import Config

MODEL = "google/owlvit-base-patch32"
REVISION = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
"""The commit whose weights `calibration.json` is fitted to."""

CONFIG, VOCABULARY, MERGES, WEIGHTS = FILES = "config.json", "vocab.json", "merges.txt", "model.safetensors"
_DOWNLOAD = f"hf download {MODEL} {' '.join(FILES)} --revision {REVISION}"
AGAIN = f"help: run `{_DOWNLOAD} --force-download`, with --local-dir if the folder is your own"


def optional(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise InputError(f"reading photographs needs {name}: pip install 'symvqa[photos]'") from None


class Unavailable(InputError):
    """The weights are not on this machine, and could not be fetched."""


def download() -> Path:
    """The model's folder in Hugging Face's cache. The network is used only for files that are not there."""
    hub = optional("huggingface_hub")
    try:
        for name in FILES:
            if not isinstance(path := hub.try_to_load_from_cache(MODEL, name, revision=REVISION), str):
                # With no network this fails at once, where a download would retry for half a minute.
                hub.get_hf_file_metadata(hub.hf_hub_url(MODEL, name, revision=REVISION))
                path = hub.hf_hub_download(MODEL, name, revision=REVISION)
    except (OSError, hub.errors.HTTPError) as error:
        raise Unavailable(
            f"reading photographs needs the model {MODEL} (613 MB), which is not in Hugging Face's cache and "
            f"could not be downloaded ({type(error).__name__})\n"
            f"help: with a network, run `{_DOWNLOAD} --local-dir DIR`, and then give --perception DIR"
        ) from None
    return Path(path).parent


class Checkpoint:
    """A folder's model. Its weights are mapped into memory, so those that are not used are not read.

    Attributes:
        identity: what differs if the weights do.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        if self.folder.is_file():
            raise InputError(f"{folder}: this is a file; give the model's folder")
        if absent := [name for name in FILES if not (self.folder / name).is_file()]:
            raise InputError(
                f"{folder}: it is not a saved model's folder, and of OWL-ViT's files it lacks "
                f"{', '.join(absent)}\nhelp: run `{_DOWNLOAD} --local-dir {folder}`"
            )
        with located(self.folder / CONFIG):
            described = fields(read_json(self.folder / CONFIG))
            if (kind := described.get("model_type")) != "owlvit":
                raise InputError(f"its model_type is `{kind}`, but only `owlvit` is read, as in {MODEL}")
            self.config: Config = typed(described, Config)
        path = self.folder / WEIGHTS
        with located(path), path.open("rb") as file:
            try:
                # The library checks the header and the file's length, but would copy what it reads.
                safetensors.safe_open(path, "np")
            except safetensors.SafetensorError as error:
                raise InputError(f"it is damaged or cut off ({error})\n{AGAIN}") from None
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._start = 8 + int.from_bytes(self._bytes[:8], "little")
        self._tensors = json.loads(self._bytes[8 : self._start])
        self.identity = f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"

    def take(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        tensor = self._tensors.get(name)
        found = f"{tensor['dtype']} {tuple(tensor['shape'])}" if tensor else "absent"
        if found != f"F32 {shape}":
            raise InputError(f"{self.folder / WEIGHTS}: `{name}` is {found}, but should be F32 {shape}")
        return np.ndarray(shape, "<f4", self._bytes, self._start + tensor["data_offsets"][0])
