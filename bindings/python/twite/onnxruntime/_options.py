"""The options of sessions and runs. Those that only tune ONNX Runtime itself have no effect."""

import enum
import operator
import threading
import time
from dataclasses import dataclass, field

from .. import _native
from .._stand_in import add_absent

# Entries that ask for a file to be written or found, and so cannot be passed over in silence.
UNMET_ENTRIES = (
    "ep.context_",
    "session.model_external_initializers",
    "session.optimized_model_",
    "session.save_",
)


class GraphOptimizationLevel(enum.IntEnum):
    """Twite rewrites a graph at every level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Twite runs one node at a time."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Twite chooses its own."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no entry {key!r}")
    return entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions:
    """Twite heeds intra_op_num_threads, profiling and the free dimensions' overrides."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    _entries: dict[str, str] = field(default_factory=dict)
    _by_name: dict[str, int] = field(default_factory=dict)
    _by_denotation: dict[str, int] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """A session warns of one that asks for a file."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """What was added."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        """The session then shows this extent, and refuses any other."""
        self._by_name[dim_name] = operator.index(dim_value)

    def add_free_dimension_override_by_denotation(self, denotation: str, dim_value: int) -> None:
        """Likewise, for a denotation such as DATA_BATCH."""
        self._by_denotation[denotation.lower()] = operator.index(dim_value)

    def has_providers(self) -> bool:
        """Providers are given to the session."""
        return False

    def _unmet(self) -> list[str]:
        unmet = ["optimized_model_filepath"] if self.optimized_model_filepath else []
        return unmet + [key for key in self._entries if key.startswith(UNMET_ENTRIES)]


class RunOptions:
    """Setting `terminate` fails the runs that have these options, those in progress too."""

    __slots__ = (
        "_entries",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.log_severity_level, self.log_verbosity_level, self.logid = -1, 0, ""
        self.only_execute_path_to_fetches = self._terminate = False
        self._entries: dict[str, str] = {}

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = bool(value)
        if value and _native.cancel(self):
            threading.Thread(target=self._keep_cancelling, daemon=True).start()

    def _keep_cancelling(self) -> None:
        """A run that had let go of the GIL, but not quite begun, misses the first request."""
        while self._terminate and _native.cancel(self):
            time.sleep(0.001)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """They tune ONNX Runtime's arenas and devices, and have no effect."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        """What was added."""
        return _entry(self._entries, key)


add_absent(RunOptions, "add_active_adapter")
add_absent(
    SessionOptions,
    """add_external_initializers add_external_initializers_from_files_in_memory add_initializer
    add_provider add_provider_for_devices clear_ep_context_data_read_func
    register_custom_ops_library set_ep_context_data_read_func set_load_cancellation_flag
    set_provider_selection_policy set_provider_selection_policy_delegate""",
)
