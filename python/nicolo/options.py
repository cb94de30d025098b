"""ONNX Runtime's options. Those that only tune it are accepted, and others work or are refused."""

import dataclasses
import enum
import fnmatch
import os
from typing import NoReturn

from nicolo import _native, errors
from nicolo.compiler import CompileOptions

# The configuration entries that change results, write files, or forbid running on the CPU. Each
# pattern of keys has the values that ask for nothing, beside the empty one. The entries that are
# not listed tune ONNX Runtime, or permit a lower precision than Nicolo's.
REFUSED_ENTRIES: dict[str, list[str]] = {
    "ep.context_enable": ["0"],
    "mlas.enable_gemm_fastmath_*": ["0"],
    "mlas.use_lut_gemm": ["0"],
    "optimization.enable_cast_chain_elimination": ["0"],
    "optimization.enable_gelu_approximation": ["0"],
    "qnn.lora_config": [],
    "session.collect_node_memory_stats_to_file": ["0"],
    "session.compile_only": ["0"],
    "session.debug_layout_transformation": ["0"],
    "session.disable_cpu_ep_fallback": ["0"],
    "session.enable_profiling": ["0"],
    "session.enable_quant_qdq_cleanup": ["0"],
    "session.gqa_value_layout": ["BNSH"],
    "session.load_model_format": ["ONNX"],
    "session.model_external_initializers_file_folder_path": ["0"],
    "session.moe.offload.min_expert_weight": ["0", "0.0"],
    "session.moe.offload.tail_substitution_threshold": ["0", "0.0"],
    "session.moe_expert_counter_state_file": [],
    "session.node_partition_config_file": [],
    "session.optimized_model_filepath": [],
    "session.set_denormal_as_zero": ["0"],
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def refuse(feature: str, advice: str) -> NoReturn:
    raise errors.NotImplemented(f"Nicolo does not support {feature}; {advice}")


def _check_entry(key: str, value: str) -> None:
    for pattern, neutral_values in REFUSED_ENTRIES.items():
        if fnmatch.fnmatchcase(key, pattern) and value not in ("", *neutral_values):
            refuse(f"{key}={value}", "ignoring it would change results or the files written")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise errors.UnsupportedValue(f"the options have no configuration entry {key!r}")
    return entries[key]


@dataclasses.dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    """0 means NICOLO_NUM_THREADS, or else every CPU that the process may use."""
    compile_options: CompileOptions = dataclasses.field(default_factory=CompileOptions)

    # These write files, and a session refuses them.
    enable_profiling: bool = False
    optimized_model_filepath: str | os.PathLike[str] = ""

    # These only tune ONNX Runtime.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _entries: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)
    _free_dimensions: dict[str, int] = dataclasses.field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value)
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Compiles for that size, if an input has a dimension of that name."""
        self._free_dimensions[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        refuse("denotations", "use add_free_dimension_override_by_name")

    def add_initializer(self, name: str, value: object) -> None:
        refuse("add_initializer", "feed the initialiser to `run`, or save it in the model")

    def add_external_initializers(self, *arguments: object) -> None:
        refuse("external initialisers in memory", "open the model by path, beside its data files")

    add_external_initializers_from_files_in_memory = add_external_initializers

    def register_custom_ops_library(self, path: str) -> None:
        refuse("ONNX Runtime's custom operator libraries", "bind the kernels with a manifest")

    def _check(self) -> None:
        if not 0 <= self.intra_op_num_threads < 2**31:
            message = f"intra_op_num_threads cannot be {self.intra_op_num_threads}"
            raise errors.InvalidArgument(message)
        if self.enable_profiling:
            refuse("enable_profiling", "use `nicolo profile`")
        if self.optimized_model_filepath:
            refuse("optimized_model_filepath", "nicolo.compile writes a library to open instead")


class RunOptions(_native.RunOptions):
    """`terminate` and the entry for arena shrinkage have an effect: the rest tunes ONNX Runtime."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        super().__init__()
        self._entries: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value)
        if key == "memory.enable_memory_arena_shrinkage":
            self._trims_context = "cpu" in [entry.partition(":")[0] for entry in value.split(";")]
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> None:
        refuse("LoRA adapters", "feed their weights as inputs")
