"""Pickling for the way to a worker and back."""

import io
import mmap
import os
import pickle
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
import sklearn

from optuna_zoo.workers.jobs import Unsendable


@dataclass(frozen=True)
class Parcel:
    """A pickled context. Arrays stay apart in `buffers`, so that opening it copies none of them."""

    pickled: bytes
    buffers: list[Any]

    @classmethod
    def pack(cls, context: object, same_host: bool) -> tuple["Parcel", "Codec"]:
        file = io.BytesIO()
        buffers: list[Any] = []
        packer = _Packer(file, buffers.append, same_host)
        try:
            packer.dump((context, sklearn.get_config()))
            packer.dump(code := list(packer.code))
        except Exception as error:
            raise _unsendable(error) from error
        return cls(file.getvalue(), buffers), Codec(code)

    def open(self) -> tuple[Any, dict[str, Any], "Codec"]:
        """The context, and the sender's scikit-learn configuration."""
        reader = pickle.Unpickler(io.BytesIO(self.pickled), buffers=self.buffers)
        try:
            context, config = reader.load()
            return context, config, Codec(reader.load())
        except Exception as error:
            raise _unsendable(error) from error


class Codec:
    """Messages name the parcel's classes and functions by number.

    A class from a script or a notebook thus comes back as itself. If it travelled by value, cloudpickle would
    overwrite its methods with copies that no longer see the user's globals.
    """

    def __init__(self, code: list[object]) -> None:
        self._code, self._numbers = code, {id(item): number for number, item in enumerate(code)}

    def dumps(self, message: object) -> bytes:
        numbers = self._numbers

        class Writer(cloudpickle.Pickler):
            def persistent_id(self, item: object) -> int | None:
                return numbers.get(id(item))

        Writer(file := io.BytesIO()).dump(message)
        return file.getvalue()

    def loads(self, message: bytes) -> Any:
        code = self._code

        class Reader(pickle.Unpickler):
            def persistent_load(self, number: int) -> object:
                return code[number]

        return Reader(io.BytesIO(message)).load()

    def outcome(self, work: Callable[[], object]) -> bytes:
        """What `work` returned or raised, as a message for `unwrap`."""
        try:
            result = work()
            try:
                return self.dumps(("returned", result))
            except (TypeError, ValueError, pickle.PicklingError) as error:
                raise _unsendable(error) from error
        except (Exception, KeyboardInterrupt) as error:
            trace = "In the worker:\n" + "".join(traceback.format_tb(error.__traceback__, limit=-4)).rstrip()
            try:
                self.loads(message := self.dumps(("raised", (error, trace))))
            except Exception:  # Many exception classes cannot be rebuilt from their arguments.
                message = self.dumps(("raised", (RuntimeError(f"{type(error).__name__}: {error}"), trace)))
            return message


def unwrap(kind: str, content: Any) -> Any:
    if kind == "returned":
        return content
    error, trace = content
    raise error from RuntimeError(trace)


def _unsendable(cause: Exception) -> Unsendable:
    return Unsendable(
        f"The model or scorer cannot be sent to a worker or back ({type(cause).__name__}: {cause}). "
        "Keep locks, connections and open files out of it, and its module importable."
    )


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, keep: Callable[[Any], None], same_host: bool) -> None:
        super().__init__(file, protocol=5, buffer_callback=keep)
        self.code: list[object] = []
        self._same_host = same_host

    def reducer_override(self, item: Any) -> Any:
        if hasattr(type(item), "reduce_for_workers"):  # It has more to send than a pickle holds.
            return item.reduce_for_workers()
        if isinstance(item, np.ndarray) and self._same_host and (mapped := _by_file(item)):
            return mapped
        if isinstance(item, np.memmap):
            return np.asarray, (np.asarray(item),)
        reduced = super().reducer_override(item)
        if reduced is not NotImplemented and isinstance(item, type | types.FunctionType):
            self.code.append(item)
        return reduced


def _by_file(array: np.ndarray) -> tuple[object, ...] | None:
    whole: Any = array
    while isinstance(whole, np.ndarray) and not isinstance(whole.base, mmap.mmap):
        whole = whole.base
    # Changes to a copy-on-write map are not in its file.
    if not isinstance(whole, np.memmap) or whole.mode == "c" or not os.path.exists(whole.filename or ""):
        return None
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    return _mapped, (whole.filename, array.shape, array.dtype, offset, array.strides)


def _mapped(
    path: str, shape: tuple[int, ...], dtype: np.dtype, offset: int, strides: tuple[int, ...]
) -> np.ndarray:
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)
