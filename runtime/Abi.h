// What generated code, the link step and the runtime expect of one another.
//
// Whatever crosses a boundary (model inputs and outputs, results of If, loop-carried values, lists,
// operands of irregular kernels) is a counted Value. All else lives in the arena. An error leaves
// by longjmp to the run wrapper, which frees all of that run's memory, so neither generated code
// nor kernels have error paths, and no frame in between may need a destructor.
#pragma once

#include "include/nicolo.h"

namespace nicolo::rt {

struct Context;
struct StringScope;

/// Generated code reads only `rank`, `shape` and `data`, at byte offsets 8, 16 and 24. `data` is
/// never null. Inside a run a string element is a pointer to a nicolo_string that no Value owns, or
/// null for the empty string, so generic kernels move strings as 64-bit integers.
struct Value;

/// Runs tasks [begin, end). One launch may call it several times with the same `scratch`, whose
/// first 8 bytes are zero at the first of those calls, so that a kernel can keep state there. The
/// next 8 hold the number of threads that share the launch.
using Kernel = void (*)(const int64_t *args, int64_t begin, int64_t end, void *scratch);

/// Told of each step of a model that was compiled for profiling. src/codegen/Site.h says what the
/// words are. `heldBytes` is what the run has taken from its context.
struct Observer {
  void *self;
  void (*begin)(void *self);
  void (*end)(void *self, int64_t site, const int64_t *words, int64_t heldBytes);
};

/// Starts a file of weights, and tells it from any other.
struct WeightFileHeader {
  static constexpr size_t weightsOffset = 4096;

  char magic[8] = {'N', 'I', 'C', 'O', 'L', 'O', 'W', '2'};
  uint64_t fileBytes = 0;
  uint64_t digest[2] = {}; ///< the WeightDigest of the bytes from `weightsOffset` on
};

/// The model's code for one CPU.
struct Variant {
  /// `nicolo_model_main`. Inputs are borrowed, and fit the declared kind, element type, rank and
  /// fixed dimensions. Each output is one owned reference, and may alias an input, the weights or
  /// another output.
  void (*main)(Context *, Value *const *inputs, Value **outputs);
  const char *cpu = "";
  const char *features = ""; ///< that the code may use: LLVM's names, joined by commas
};

/// The tensor that an input with NICOLO_PORT_HAS_DEFAULT is when it is left out.
struct Default {
  nicolo_value tensor; ///< only strings have `data`
  uint64_t offset;     ///< of other elements, in the weights
};

/// What the link step emits for each model.
struct Model {
  nicolo_model description;

  const Variant *variants;
  size_t variantCount = 1;
  const Default *const *defaults = nullptr; ///< for each input, or null if none has one
  /// `nicolo_rt_observe`.
  void (*observe)(nicolo_context *, const Observer *) = nullptr;

  const char *weights = ""; ///< null if they are in a file, which the next two describe
  const char *weightFileName = nullptr;
  WeightFileHeader weightFileHeader = {};
};

extern "C" {

// The public functions, which a library exports under its model's name.
nicolo_status nicolo_rt_create(const Model *, const nicolo_context_options *, nicolo_context **,
                               nicolo_error *);
void nicolo_rt_destroy(nicolo_context *);
nicolo_status nicolo_rt_run(nicolo_context *, const nicolo_value *inputs, size_t inputCount,
                            nicolo_value **outputs, size_t outputCount, const nicolo_run_options *,
                            nicolo_error *);
void nicolo_rt_release_output(nicolo_value *);
void nicolo_rt_trim(nicolo_context *);
void nicolo_rt_pool(uint64_t flags, nicolo_pool *);
const char *nicolo_rt_cpu(const Model *);
nicolo_status nicolo_rt_verify_weights(const nicolo_context *, nicolo_error *);
size_t nicolo_rt_get_peak_bytes(const nicolo_context *);

/// Where the weights start, aligned to 64 bytes.
const char *nicolo_rt_weights(Context *);

/// A new, uninitialised tensor, aligned to 64 bytes.
Value *nicolo_rt_tensor(Context *, int64_t elementType, int64_t rank, const int64_t *shape);
/// The same for a tensor that becomes the model's `output`. It may be the caller's memory, aligned
/// only as one element and with nothing to spare after it.
Value *nicolo_rt_output(Context *, int64_t output, int64_t elementType, int64_t rank,
                        const int64_t *shape);
/// Comes before that for an output that starts as a copy of `input`, which nothing else reads, and
/// is at most longer along one axis. If the input lies in the output's buffer, this moves its
/// elements to their new places there and returns 1. Else it returns 0, and the copy is still to
/// do.
int64_t nicolo_rt_extend(Context *, int64_t output, Value *input, const int64_t *shape);
/// A tensor over memory of `owner`, which it retains, or over memory that outlives the run.
Value *nicolo_rt_view(Context *, Value *ownerOrNull, void *data, int64_t elementType, int64_t rank,
                      const int64_t *shape);
void nicolo_rt_retain(Context *, Value *);
void nicolo_rt_release(Context *, Value *);

/// The arena is a stack of blocks aligned to 64 bytes. Popping one pops all later ones.
void *nicolo_rt_push(Context *, int64_t bytes);
void nicolo_rt_pop(Context *, void *pushed);

/// Runs all tasks, on several threads if `nanoseconds`, a rough one-thread estimate of the whole,
/// repays it. Each thread gets `scratchBytes` aligned to 64. Then unwinds if a kernel reported an
/// error or the run was cancelled.
void nicolo_rt_launch(Context *, Kernel, const int64_t *args, int64_t tasks, int64_t nanoseconds,
                      int64_t scratchBytes);

/// Unwinds. The message is `node`, then `format` with each "{}" replaced by the next value.
[[noreturn]] void nicolo_rt_fail(Context *, const char *node, const char *format,
                                 const int64_t *values);
/// The same from inside a Kernel, on any thread. It returns, and the first report wins.
void nicolo_rt_report(Context *, const char *node, const char *format, int64_t a, int64_t b);
/// Unwinds if the run was cancelled. Each iteration of a loop calls it.
void nicolo_rt_poll(Context *);

/// Precedes a loop that creates strings. The result is pushed, and is popped after the loop.
StringScope *nicolo_rt_push_string_scope(Context *);
/// Ends an iteration. It may free the strings that were created in `scope` and that none of the
/// `carried` values holds.
void nicolo_rt_collect_strings(Context *, StringScope *scope, Value *const *carried, int64_t count);

/// Only code that is compiled for profiling calls the last two, round each launch and each call.
void nicolo_rt_observe(nicolo_context *, const Observer *);
void nicolo_rt_begin_step(Context *);
void nicolo_rt_end_step(Context *, int64_t site, const int64_t *words);

} // extern "C"

} // namespace nicolo::rt
