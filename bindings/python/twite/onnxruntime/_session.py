"""InferenceSession."""

import os
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from .. import _native, _onnx
from .._delegates import Delegate
from .._errors import Error, InvalidError, UnsupportedError, printable
from .._model import Model, Opened, Options
from .._onnx import ModelMetadata, NodeArg
from .._source import Source, source_of
from .._stand_in import add_absent
from .._tensors import Array
from . import _errors, _settings
from ._binding import IOBinding
from ._errors import Fail, InvalidArgument, InvalidProtobuf, NoSuchFile
from ._options import RunOptions, SessionOptions
from ._profile import Profile
from ._providers import CPU, Provider, delegate_for, ignore, listed
from ._values import OrtValue, number_of, unwrapped


class InferenceSession:
    """ONNX Runtime's InferenceSession. Any number of threads may call `run` at once.

    The first provider that opens is used, with a warning for each one before it. A provider may
    also be a twite.Delegate.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **others: object,
    ) -> None:
        self._given, self._options = path_or_bytes, sess_options or SessionOptions()
        self._source: Source | None = None  # Once it has been loaded.
        self._seed = _settings.seed
        # Packages read these two, private though they are.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(path_or_bytes) if is_path else None
        self._profile: Profile | None = None
        if self._options.enable_profiling:
            self._profile = Profile(self._options.profile_file_prefix)
        self._in_use: dict[str, dict[str, str]] = {}
        self._falls_back = bool(others.pop("enable_fallback", True))
        others.pop("disabled_optimizers", None)
        for name in [*self._options._unmet(), *filter(others.get, others)]:
            ignore(name)
        self.set_providers(providers, provider_options)
        if self._model.format != "onnx":
            raise InvalidProtobuf(f"the model is {self._model.format}: open it with twite.load")
        metadata = self._model.metadata
        if metadata.is_damaged:
            raise InvalidProtobuf("the model's metadata is damaged: open it with twite.load")
        self._metadata = _onnx.model_metadata(metadata)
        _, _, [(_, inputs, outputs)] = _native.describe(self._model._opened.weights)
        self._inputs = list(map(_onnx.node_arg, self._model.inputs, inputs))
        self._outputs = list(map(_onnx.node_arg, self._model.outputs, outputs, repeat(True)))
        self._maps = _onnx.map_outputs(self._model.outputs)
        self._positions = {output.name: i for i, output in enumerate(self._outputs)}
        self._fixed = self._override_dimensions(inputs)
        if self._profile:
            now = time.monotonic_ns()
            self._profile.add("Session", "session_initialization", self._profile.start, now)
            self._write_profile = weakref.finalize(self, self._profile.write)

    def _override_dimensions(self, ports: "list[_native.Port]") -> list[tuple[str, int, int]]:
        """Shows the extents that the options give. Returns each one's input, axis and extent."""
        fixed, by_name = [], dict(self._options._by_name)
        for arg, port in zip(self._inputs, ports, strict=True):
            for axis, (shown, denotation) in enumerate(
                zip(arg.shape, _onnx.denotations(port), strict=False)
            ):
                extent = self._options._by_denotation.get(denotation.lower())
                if extent is None and isinstance(shown, str):
                    extent = self._options._by_name.get(shown)
                if extent is None:
                    continue
                if extent < 0 or (isinstance(shown, int) and shown != extent):
                    name = printable(arg.name)
                    raise InvalidArgument(f'axis {axis} of "{name}" cannot be set to {extent}')
                if isinstance(shown, str):
                    by_name[shown] = extent
                arg.shape[axis] = extent
                fixed.append((arg.name, axis, extent))
        for arg in self._outputs:
            arg.shape = [by_name.get(x, x) if isinstance(x, str) else x for x in arg.shape]
        return fixed

    def _check_dimensions(self, feed: Mapping[str, Any]) -> None:
        for name, axis, extent in self._fixed:
            shape = np.shape(feed.get(name, 0))
            if axis < len(shape) and shape[axis] != extent:
                raise InvalidArgument(
                    f'input "{printable(name)}" was given the shape {list(shape)}, but the '
                    f"options set its axis {axis} to {extent}"
                )

    @cached_property
    def _input_names(self) -> frozenset[str]:
        return frozenset(arg.name for arg in self._inputs + self.get_overridable_initializers())

    def _load(self, delegate: Delegate | None) -> Model:
        options = Options(
            threads=max(int(self._options.intra_op_num_threads), 0),
            delegate=delegate,
            seed=self._seed,
            keep_metadata=True,
            profile=self._profile is not None,
        )
        try:
            source = self._source.again() if self._source else source_of(self._given)
            model = Model(Opened(source, options), 0)
        except FileNotFoundError:
            raise NoSuchFile(f"there is no file {printable(self._given)}") from None
        except InvalidError as error:
            raise InvalidProtobuf(*error.args) from None
        except UnsupportedError as error:
            raise _errors.NotImplemented(*error.args) from None
        except Error as error:
            raise Fail(*error.args) from None
        self._source = model._opened.source
        return model

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Opens the model again, on the first of these that can be used."""
        for provider, options in listed(providers, provider_options):
            if provider == CPU:
                break
            name = provider.name if isinstance(provider, Delegate) else provider
            try:
                self._model = self._load(delegate_for(provider, options))
            except Error as error:
                if not self._falls_back:
                    raise
                warnings.warn(f"{printable(name)} is not available: {error}", stacklevel=3)
                continue
            used = {name: {key: str(value) for key, value in options.items()}}
            self._in_use = (used if self._model.device else {}) | {CPU: {}}
            return
        self._model, self._in_use = self._load(None), {CPU: {}}

    def disable_fallback(self) -> None:
        """Makes set_providers raise for a provider that cannot be used."""
        self._falls_back = False

    def enable_fallback(self) -> None:
        """Makes set_providers warn of a provider that cannot be used, and try the next."""
        self._falls_back = True

    def get_providers(self) -> list[str]:
        """Those in use."""
        return list(self._in_use)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Of those in use."""
        return dict(self._in_use)

    def get_session_options(self) -> SessionOptions:
        """Those that it was opened with."""
        return self._options

    def get_inputs(self) -> list[NodeArg]:
        """Those that have no initializer."""
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        """In the file's order."""
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The first run that gives any of them opens the model again, for such runs."""
        ports = _native.overridable(self._model._opened.weights)
        return list(map(_onnx.node_arg, self._model.overridable, ports))

    def get_modelmeta(self) -> ModelMetadata:
        """The file's producer, version, descriptions and custom metadata."""
        return self._metadata

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them. A sequence of maps is a list of dicts."""
        return self._compute(output_names, input_feed, run_options)

    def _compute(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        buffers: Mapping[str, Array | None] | None = None,
    ) -> list[Any]:
        try:
            chosen = [self._positions[name] for name in names] if names else ()
        except KeyError as error:
            raise InvalidArgument(f"no output is named {error}: {list(self._positions)}") from None
        if self._fixed:
            self._check_dimensions(feed)
        try:
            if options or buffers or self._profile:
                values: list[Any] = [*self._run_with(feed, options, buffers)]
            else:
                values = [*self._model._run(**feed)]
        except (TypeError, InvalidError) as error:
            raise InvalidArgument(*error.args) from None
        except Error as error:
            raise Fail(*error.args) from None
        for i, keys, empty in self._maps:
            if not chosen or i in chosen:
                values[i] = _native.rows_as_maps(values[i], keys, empty)
        return [values[i] for i in chosen] if chosen else values

    def _run_with(
        self,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        buffers: Mapping[str, Array | None] | None,
    ) -> tuple[Any, ...]:
        targets = tuple(buffers.get(arg.name) for arg in self._outputs) if buffers else None
        profile, start = self._profile, time.monotonic_ns()
        steps: list[_native.Step] | None = [] if profile else None
        results = self._model._run_with(dict(feed), targets, options, steps)
        if profile:
            profile.add_run(start, steps or [], self.get_providers()[0])
        return results

    def _value(self, output: str, result: Any) -> OrtValue:
        position = self._positions.get(output)
        kind = "" if position is None else self._model.outputs[position].type
        return OrtValue(result, number_of(kind))

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """As `run`, with OrtValues in and out."""
        names = output_names or [arg.name for arg in self._outputs]
        results = self._compute(names, unwrapped(input_dict_ort_values), run_options)
        return list(map(self._value, names, results))

    def io_binding(self) -> IOBinding:
        """One with nothing bound."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """The outputs are then in their buffers, and in the binding."""
        iobinding._run(self, run_options)

    def end_profiling(self) -> str:
        """Writes the profile, and gives its path. Without one it gives ""."""
        profile, self._profile = self._profile, None
        if profile:
            self._write_profile()
        return profile.path if profile else ""

    def get_profiling_start_time_ns(self) -> int:
        """Since 1970, or 0 if it is not profiling."""
        return self._profile.wall_start if self._profile else 0

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a thread of its own, which then calls callback(results, user_data, error)."""

        def work(feed: Mapping[str, Any]) -> None:
            try:
                results, failure = self.run(output_names, feed, run_options), ""
            except Error as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        threading.Thread(target=work, args=[dict(input_feed)]).start()


add_absent(
    InferenceSession,
    """create_ortvalue_from_shape_and_type get_input_epdevices get_input_memory_infos
    get_output_memory_infos get_provider_graph_assignment_info get_tuning_results
    release_captured_graph run_with_ortvaluevector set_ep_dynamic_options set_tuning_results""",
)
