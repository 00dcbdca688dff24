"""ONNX Runtime's C API through ctypes, for Twite's library and for the real one alike."""

import ctypes as c
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from harness import BUILD, ROOT
from onnx import helper

OURS = BUILD / "onnxruntime/libonnxruntime.so"
THEIRS = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
FAIL, INVALID_ARGUMENT, NO_SUCH_FILE, INVALID_PROTOBUF, NOT_IMPLEMENTED = 1, 2, 3, 7, 9
ABSENT, TENSOR, SEQUENCE, MAP, OPTIONAL, STRING = 0, 1, 2, 3, 6, 8


@dataclass
class Entry:
    index: int
    kind: str
    result: str


def read_entries():
    text = (ROOT / "compat/onnxruntime/entries.h").read_text()
    for i, (kind, words) in enumerate(re.findall(r"^([A-Z]+)\((.*?)\)", text, re.M | re.S)):
        result, name, *_ = re.split(r",\s+", words if kind == "GIVES" else f"status, {words}")
        yield name, Entry(i, kind, {"EMPTY": "void", "TABLE": "table"}.get(kind, result))


ENTRIES = dict(read_entries())


class OrtError(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


def words(items, kind=c.c_void_p):
    return (kind * len(items))(*items)


def texts(items):
    return words([item.encode() for item in items], c.c_char_p)


def argument(value):
    """Every integer is passed as a whole word, which 64-bit CPUs allow."""
    if isinstance(value, str | Path):
        return str(value).encode()
    return c.c_void_p(value) if isinstance(value, int) else value


class Api:
    """api.NAME(...) calls an entry, and raises for a status."""

    def __init__(self, path, version=26):
        library = c.CDLL(str(path))
        library.OrtGetApiBase.restype = c.POINTER(c.c_void_p)
        self.get_api = c.CFUNCTYPE(c.POINTER(c.c_void_p), c.c_uint32)(library.OrtGetApiBase()[0])
        self.table = self.get_api(version)
        self.env = self.get("CreateEnv", 4, "tests")
        self.allocator = self.get("GetAllocatorWithDefaultOptions")
        self.memory = self.get("CreateCpuMemoryInfo", 0, 0)
        self.kept = []

    def __getattr__(self, name):
        return partial(self.call, ENTRIES[name])

    def call(self, entry, *arguments):
        results = {"status": c.c_void_p, "void": None, "const char *": c.c_char_p, "bool": c.c_bool}
        results["table"] = c.POINTER(c.c_void_p)
        function = c.CFUNCTYPE(results.get(entry.result, c.c_int))(self.table[entry.index])
        result = function(*map(argument, arguments))
        if entry.result != "status" or not result:
            return result
        error = OrtError(self.GetErrorCode(result), self.GetErrorMessage(result).decode())
        self.ReleaseStatus(result)
        raise error

    def get(self, name, *arguments, kind=c.c_size_t):
        """The entry's last argument, which it sets."""
        result = kind()
        getattr(self, name)(*arguments, c.byref(result))
        return result.value

    def text(self, name, *arguments):
        address = self.get(name, *arguments)
        result = c.string_at(address).decode() if address else None
        self.AllocatorFree(self.allocator, address)
        return result

    def open(self, model, options=None):
        """The bytes are wiped once the session is made."""
        if isinstance(model, Path):
            return self.get("CreateSession", self.env, model, options)
        content = c.create_string_buffer(model.SerializeToString())
        session = self.get("CreateSessionFromArray", self.env, content, len(content) - 1, options)
        c.memset(content, 0, len(content))
        return session

    def value(self, given):
        """On the array's own memory. A list is a sequence."""
        if isinstance(given, int):
            return given
        if isinstance(given, list):
            items = words([self.value(item) for item in given])
            return self.get("CreateValue", items, len(items), SEQUENCE)
        shape = words(given.shape, c.c_int64), given.ndim
        if given.dtype.kind == "U":
            tensor = self.get("CreateTensorAsOrtValue", self.allocator, *shape, STRING)
            self.FillStringTensor(tensor, texts(given.ravel()), given.size)
            return tensor
        self.kept.append(given)
        data, kind = (given.ctypes.data, given.nbytes), helper.np_dtype_to_tensor_dtype(given.dtype)
        return self.get("CreateTensorWithDataAsOrtValue", self.memory, *data, *shape, kind)

    def shape(self, info):
        rank = self.get("GetDimensionsCount", info)
        dims, names = words([0] * rank, c.c_int64), texts([""] * rank)
        self.GetDimensions(info, dims, rank)
        self.GetSymbolicDimensions(info, names, rank)
        return self.get("GetTensorElementType", info), list(dims), list(names)

    def read(self, value):
        """A copy: an array, a list, a tuple of a map's keys and values, or None."""
        if not self.get("HasValue", value):
            return None
        kind = self.get("GetValueType", value)
        if kind != TENSOR:
            count = self.get("GetValueCount", value)
            items = [self.get("GetValue", value, i, self.allocator) for i in range(count)]
            return (tuple if kind == MAP else list)(map(self.take, items))
        info = self.get("GetTensorTypeAndShape", value)
        element, dims, _ = self.shape(info)
        count = self.get("GetTensorShapeElementCount", info)
        self.ReleaseTensorTypeAndShapeInfo(info)
        if element == STRING:
            size = self.get("GetStringTensorDataLength", value)
            content, starts = c.create_string_buffer(size), words([0] * count, c.c_size_t)
            self.GetStringTensorContent(value, content, size, starts, count)
            spans = zip(starts, [*starts[1:], size], strict=True)
            return np.array([content.raw[a:b].decode() for a, b in spans]).reshape(dims)
        size = self.get("GetTensorSizeInBytes", value)
        data = c.string_at(self.get("GetTensorData", value), size)
        return np.frombuffer(data, helper.tensor_dtype_to_np_dtype(element)).reshape(dims)

    def take(self, value):
        result = self.read(value)
        self.ReleaseValue(value)
        return result

    def describe(self, info):
        kind = self.get("GetOnnxTypeFromTypeInfo", info)
        if kind == TENSOR:
            result = self.shape(self.get("CastTypeInfoToTensorInfo", info))
        else:
            word, inner = {
                SEQUENCE: ("Sequence", "GetSequenceElementType"),
                MAP: ("Map", "GetMapValueType"),
                OPTIONAL: ("Optional", "GetOptionalContainedTypeInfo"),
            }[kind]
            cast = self.get(f"CastTypeInfoTo{word}TypeInfo", info)
            key = self.get("GetMapKeyType", cast) if kind == MAP else None
            result = word, key, self.describe(self.get(inner, cast))
        self.ReleaseTypeInfo(info)
        return result

    def ports(self, session, side):
        return [
            (
                self.text(f"SessionGet{side}Name", session, i, self.allocator),
                self.describe(self.get(f"SessionGet{side}TypeInfo", session, i)),
            )
            for i in range(self.get(f"SessionGet{side}Count", session))
        ]

    def run_values(self, session, feed, names, into=None, options=None):
        inputs = words([self.value(given) for given in feed.values()])
        outputs = words([self.value(given) for given in into] if into else [None] * len(names))
        self.Run(
            session, options, texts(feed), inputs, len(feed), texts(names), len(names), outputs
        )
        return list(outputs)

    def run(self, *arguments, **more):
        return [self.take(value) for value in self.run_values(*arguments, **more)]
