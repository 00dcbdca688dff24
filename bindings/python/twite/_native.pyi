from typing import Any, NewType, TypeAlias

import numpy as np
from numpy.typing import NDArray

Weights = NewType("Weights", object)
Generator = NewType("Generator", object)
Trainer = NewType("Trainer", object)
Pool = NewType("Pool", object)
# The declared extents with their names and denotations, mean, std, sample rate, the labels' file,
# and a map's keys.
PortMetadata: TypeAlias = tuple[
    list[tuple[int, bytes, bytes]], list[float], list[float], int, bytes | None, NDArray[Any] | None
]
# Name, type, dtype, shape, a bit for each free axis, scales with zero points, their axis, the
# flags of a container, and metadata.
Port: TypeAlias = tuple[
    bytes, str, np.dtype[Any], tuple[int, ...], int, list[tuple[float, int]], int, int, PortMetadata
]
Signature: TypeAlias = tuple[bytes, list[Port], list[Port]]
Delegation: TypeAlias = tuple[bytes, tuple[bytes, ...], bytes | None, bool, bool]
# The members of twite_tflite_tensor, with the scales and the zero points as raw bytes.
FileTensor: TypeAlias = tuple[
    bytes, int, list[int], list[int], bytes, bytes, int, bool, bool, int, int
]
# Key, subgraph, and the names and tensors of the inputs and of the outputs.
FileSignature: TypeAlias = tuple[bytes, int, list[tuple[bytes, int]], list[tuple[bytes, int]]]
# Its operator, kernel and result's name, and when it began and ended.
Step: TypeAlias = tuple[bytes, bytes, bytes, int, int]

version: str

def open(
    source: bytes,
    is_path: bool,
    reference: bool,
    resizable: bool,
    delegation: Delegation | None,
    kept: tuple[str, ...],
    threads: int,
    memory_limit: int,
    keep_mapped: bool,
    keep_metadata: bool,
    keep_tables: bool,
    overridden: tuple[str, ...],
    any_rank: bool,
    in_float16: bool,
    cache: bytes | None,
    /,
) -> Weights: ...

# The format, the number of variables, and the signatures.
def describe(weights: Weights, /) -> tuple[str, int, list[Signature]]: ...
def overridable(weights: Weights, /) -> list[Port]: ...

# Each file's path in a package's folder, or else b"", and the paths of its external data.
def list_files(weights: Weights, /) -> list[tuple[bytes, list[bytes]]]: ...
def find_input(weights: Weights, signature: int, name: bytes, /) -> int | None: ...
def create_pool(
    weights: Weights, threads: int, has_state: bool, seed: int | None, profiles: bool, /
) -> Pool: ...
def reset(pool: Pool, /) -> None: ...
def set_seed(pool: Pool, seed: int | None, /) -> None: ...
def get_state(pool: Pool, /) -> list[NDArray[Any] | None]: ...
def set_state(pool: Pool, values: tuple[NDArray[Any] | None, ...], /) -> object: ...
def find_delegate(delegation: Delegation, /) -> None: ...
def list_devices(delegation: Delegation, /) -> list[tuple[bytes, bytes, bytes]]: ...
def device(weights: Weights, /) -> tuple[bytes, bytes, bytes] | None: ...
def placement(pool: Pool, /) -> list[tuple[bytes, bytes, int, bytes, bool]]: ...

# Cancels the runs in progress that have these options, and says whether there were any.
def cancel(options: object, /) -> bool: ...
def set_main_thread(identity: int | None, /) -> None: ...

# Each entry's key, its value, and whether it is custom; and whether the metadata is damaged.
def metadata(weights: Weights, /) -> tuple[list[tuple[bytes, bytes | None, bool]], bool]: ...
def packed_file(weights: Weights, name: bytes, limit: int, /) -> bytes: ...

# The number of subgraphs, and the signatures.
def tflite_outline(weights: Weights, /) -> tuple[int, list[FileSignature]]: ...

# Its tensors, inputs and outputs.
def tflite_subgraph(
    weights: Weights, index: int, /
) -> tuple[list[FileTensor], list[int], list[int]]: ...

# A dict for each row. Each starts as a copy of `empty`, which gives the order of its keys.
def rows_as_maps(
    matrix: NDArray[Any], keys: tuple[Any, ...], empty: dict[Any, None], /
) -> list[dict[Any, float]]: ...

# A picture is the fields of twite.Picture. Coordinates are changed in place.
def prepare_picture(
    weights: Weights, signature: int, index: int, picture: tuple[Any, ...], /
) -> NDArray[Any]: ...
def map_back(
    weights: Weights,
    signature: int,
    index: int,
    picture: tuple[Any, ...],
    coordinates: NDArray[np.float32],
    are_boxes: bool,
    /,
) -> None: ...

# Writes a file whole or not at all, and makes its folder if need be.
def save(path: bytes, content: bytes, /) -> None: ...
def open_generator(
    path: bytes, threads: int, context: int, piece: int, quantizes: bool, cache: bytes | None, /
) -> Generator: ...

# The folder, vocabulary, context, length, and the features' bins and frames.
def describe_generator(generator: Generator, /) -> tuple[bytes, int, int, int, int, int]: ...
def reset_generator(generator: Generator, /) -> None: ...
def encode_features(generator: Generator, features: NDArray[np.float32], /) -> None: ...
def feed_tokens(generator: Generator, tokens: NDArray[np.int32], /) -> None: ...
def get_logits(generator: Generator, /) -> NDArray[np.float32]: ...
def set_sampling(
    generator: Generator, temperature: float, top_k: int, top_p: float, seed: int, /
) -> None: ...

# The token, and a twite_stop.
def next_token(generator: Generator, /) -> tuple[int, int]: ...

# The options are those of twite_train_options, in its order.
def open_trainer(
    source: bytes,
    is_path: bool,
    kinds: tuple[int, int],
    rates: tuple[float, ...],
    last_layers: int,
    trainable: tuple[str, ...],
    classes: int,
    seed: int,
    output: str | None,
    threads: int,
    feature_cache: int,
    /,
) -> Trainer: ...

# The inputs, the outputs, and the tensors that are trained.
def describe_trainer(trainer: Trainer, /) -> tuple[list[Port], list[Port], list[Port]]: ...

# The loss, the optimiser, the learning rate and the steps.
def trainer_state(trainer: Trainer, /) -> tuple[int, int, float, int]: ...
def set_learning_rate(trainer: Trainer, rate: float, /) -> None: ...

# The arrays are the inputs and then the targets. Gives the loss and the accuracy.
def take_batch(
    trainer: Trainer, call: int, arrays: tuple[NDArray[Any], ...], /
) -> tuple[float, float]: ...
def apply_gradients(trainer: Trainer, /) -> None: ...
def move_values(
    trainer: Trainer, index: int, which: int, sets: bool, values: NDArray[np.float32], /
) -> None: ...
def use_file(trainer: Trainer, call: int, path: bytes, /) -> None: ...

class Entry:
    def __call__(self, /, *inputs: Any, **named: Any) -> Any: ...
    def _run(self, /, *inputs: Any, **named: Any) -> tuple[NDArray[Any], ...]: ...
    def _run_with(
        self,
        feed: dict[str, Any],
        targets: tuple[NDArray[Any] | None, ...] | None,
        options: object,
        steps: list[Step] | None,
        /,
    ) -> tuple[NDArray[Any], ...]: ...
    def _output_shapes(self, /, *inputs: Any) -> tuple[tuple[int, ...], ...]: ...
    def _bind(
        self, pool: Pool, signature: int, inputs: tuple[str, ...], outputs: int, resizable: bool, /
    ) -> None: ...
