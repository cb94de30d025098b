// The operations of the core dialect.
//
// Ops name symbols in their types and attributes without an SSA use, so no op may move above the
// op that defines one of its symbols, or above a check.
#ifndef NICOLO_CORE_OPS
#define NICOLO_CORE_OPS

include "core/Types.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar functions = [
  // Any type. `index` takes a position and an extent: it counts a negative position from the end,
  // and reports one that is out of range.
  "cast", "bitcast", "select", "index",
  // Numbers. Integer division truncates, and gives 0 for a zero divisor. NaN wins in min and max.
  "add", "sub", "mul", "div", "rem", "min", "max", "neg", "abs", "equal", "less", "lessEqual",
  // Integers and bool. A shift by the width or more shifts everything out.
  "bitAnd", "bitOr", "bitXor", "shiftLeft", "shiftRight",
  // Floats. `round` breaks ties to even.
  "floor", "ceil", "round", "trunc", "sqrt", "pow", "exp", "expm1", "log", "log1p", "erf",
  "sigmoid", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh",
  "atanh"
];

def Core_Fn : I32EnumAttr<"Fn", "an elementwise function",
    !foreach(i, !range(functions), I32EnumAttrCase<
        !toupper(!substr(functions[i], 0, 1)) # !substr(functions[i], 1), i, functions[i]>)> {
  let cppNamespace = "::nicolo";
}

def Core_Heap : AnyTypeOf<[Core_Box, Core_Sequence, Core_Optional, Core_Map], "a heap value">;

class Core_Op<string mnemonic, list<Trait> traits = []> : Op<Core_Dialect, mnemonic, traits>;

/// An op that makes one tensor.
class Core_TensorOp<string mnemonic, string text, dag args, string format,
                    list<Trait> traits = [Pure]>
    : Core_Op<mnemonic, traits> {
  let summary = text;
  let arguments = args;
  let results = (outs Core_Tensor:$result);
  let assemblyFormat = format # " attr-dict `:` functional-type(operands, results)";
}

//===--- Sources ---===//

def Core_ConstantOp : Core_Op<"constant", [Pure,
    AllTypesMatch<["value", "result"]>]> {
  let summary = "a constant tensor";
  let arguments = (ins Core_WeightAttr:$value);
  let results = (outs Core_Tensor:$result);
  let builders = [OpBuilder<(ins "WeightAttr":$value), [{
    build($_builder, $_state, value.getTensorType(), value);
  }]>];
  let assemblyFormat = "$value attr-dict";
}

def Core_DimsOp : Core_TensorOp<"dims", "a small tensor of symbolic integers",
    (ins Core_DimsAttr:$values), "$values">;

def Core_EmptyOp : Core_TensorOp<"empty", "memory for core.insert to fill", (ins), "",
    [MemoryEffects<[MemAlloc]>]>;

//===--- Elementwise ops and views ---===//

def Core_MapOp : Core_TensorOp<"map",
    "a function of each element; operands have the result's rank or rank 0, and broadcast",
    (ins Core_Fn:$fn, Variadic<Core_Tensor>:$inputs), "$fn $inputs"> {
  let hasVerifier = 1;
}

def Core_ReshapeOp : Core_TensorOp<"reshape", "the same elements in another shape",
    (ins Core_Tensor:$input), "$input">;

def Core_AssumeOp : Core_TensorOp<"assume",
    "the same tensor, with dimensions that a check has shown to be equal",
    (ins Core_Tensor:$input), "$input">;

def Core_ExpandOp : Core_TensorOp<"expand", "a broadcast that keeps the rank",
    (ins Core_Tensor:$input), "$input">;

def Core_TransposeOp : Core_TensorOp<"transpose", "result axis n is input axis order[n]",
    (ins Core_Tensor:$input, DenseI64ArrayAttr:$order), "$input $order"> {
  let hasVerifier = 1;
}

def Core_SliceOp : Core_TensorOp<"slice", "result[i] is input[starts + i * steps]",
    (ins Core_Tensor:$input, Core_DimsAttr:$starts, Core_DimsAttr:$steps),
    "$input `from` $starts `by` $steps">;

def Core_PadOp : Core_TensorOp<"pad",
    "result[i] is input[i - before] where that exists, and the scalar `fill` elsewhere",
    (ins Core_Tensor:$input, Core_Tensor:$fill, Core_DimsAttr:$before),
    "$input `with` $fill `before` $before">;

def Core_ConcatOp : Core_TensorOp<"concat", "tensors joined along an axis",
    (ins Variadic<Core_Tensor>:$inputs, SI64Attr:$axis), "$inputs `axis` $axis">;

def Core_InsertOp : Core_TensorOp<"insert",
    "writes `input` into `into` from `starts`, in place: what a concat becomes in fusion",
    (ins Core_Tensor:$input, Core_Tensor:$into, Core_DimsAttr:$starts),
    "$input `into` $into `at` $starts">;

//===--- Reductions ---===//

def Core_ReduceOp : Core_TensorOp<"reduce",
    "combines along the sorted `axes` with add, mul, min or max, and leaves them with extent 1",
    (ins Core_Fn:$fn, Core_Tensor:$input, DenseI64ArrayAttr:$axes), "$fn $input $axes">;

def Core_ScanOp : Core_TensorOp<"scan", "the running, inclusive reduction along an axis",
    (ins Core_Fn:$fn, Core_Tensor:$input, SI64Attr:$axis), "$fn $input `axis` $axis">;

//===--- General indexing ---===//

def Core_YieldOp : Core_Op<"yield", [Pure, Terminator]> {
  let summary = "the values of a region; a loop goes on while `proceed` is not 0";
  let arguments = (ins Variadic<AnyType>:$values, OptionalAttr<Core_DimsAttr>:$proceed);
  let assemblyFormat = "(`while` $proceed^)? attr-dict ($values^ `:` type($values))?";
}

def Core_ComputeOp : Core_TensorOp<"compute",
    "each element from its index: the body holds scalar ops, with the index as i0, i1, ...",
    (ins), "$body", [RecursiveMemoryEffects]> {
  let regions = (region SizedRegion<1>:$body);
}

def Core_LoadOp : Core_TensorOp<"load",
    "one element, in a body; jN in `index` is positions[N]; with `fill`, it may be out of range",
    (ins Core_Tensor:$input, Variadic<Core_Tensor>:$positions, Optional<Core_Tensor>:$fill,
         Core_DimsAttr:$index),
    "$input $index (`where` $positions^)? (`or` $fill^)?", [Pure, AttrSizedOperandSegments]>;

def Core_ScatterOp : Core_TensorOp<"scatter", [{
    `into`, updated once for each index of `domain` in order. The body, which is like a compute's,
    yields a value and then its position. `fn` combines it with what is there, and `select`
    replaces that. A position out of range is skipped.
  }], (ins Core_Fn:$fn, Core_Tensor:$into, Core_DimsAttr:$domain),
    "$fn $into `over` $domain $body", [RecursiveMemoryEffects]> {
  let regions = (region SizedRegion<1>:$body);
}

//===--- Tuned ops ---===//

def Core_MatMulOp : Core_TensorOp<"matmul",
    "[batch..., rows..., k] times [batch..., k, n], where both have the same batch dimensions",
    (ins Core_Tensor:$lhs, Core_Tensor:$rhs), "$lhs `,` $rhs">;

def Core_ConvOp : Core_TensorOp<"conv",
    "a channels-last convolution of [n, space..., c] with [window..., c / groups, m], zero-padded",
    (ins Core_Tensor:$input, Core_Tensor:$filter, Core_DimsAttr:$before,
         DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations, SI64Attr:$groups),
    "$input `,` $filter `before` $before `strides` $strides `dilations` $dilations `groups` $groups">;

def Core_ProductOp : Core_TensorOp<"product", [{
    what matmuls and convolutions become: [batch..., rows..., k...] times the packed
    [batch..., panels, k..., panel width], which gives [batch..., rows..., n]. With `balance`, the
    right operand is scaled for paired sums, as core/Pairing.h describes
  }], (ins Core_Tensor:$lhs, Core_Tensor:$rhs, SI64Attr:$batchRank, Optional<Core_Tensor>:$balance),
    "$lhs `,` $rhs `batch` $batchRank (`balance` $balance^)?"> {
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$lhs, "::mlir::Value":$rhs,
                                 "int64_t":$batchRank), [{
    build($_builder, $_state, type, lhs, rhs, batchRank, ::mlir::Value());
  }]>];
}

def Core_DepthwiseOp : Core_TensorOp<"depthwise",
    "filters each channel of [n, h, w, c] with the packed [panels, window..., panel width]",
    (ins Core_Tensor:$input, Core_Tensor:$filter, Core_DimsAttr:$before,
         DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations),
    "$input `,` $filter `before` $before `strides` $strides `dilations` $dilations">;

def Core_WinogradOp : Core_TensorOp<"winograd", [{
    convolves [n, h, w, c] with the packed [panels, window..., c / phases, panel width], a `tile` of
    outputs at a time. The phases of `strides` are channels of the input. The tiles that pass the
    `guard` of core/WinogradGuard.h use `transformed`, which is [panels, points, points, c, panel
    width]. The others are convolved directly
  }], (ins Core_Tensor:$input, Core_Tensor:$filter, Optional<Core_Tensor>:$transformed,
           Optional<Core_Tensor>:$guard, Core_DimsAttr:$before, DenseI64ArrayAttr:$tile,
           DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations), [{
    $input `,` $filter (`transformed` $transformed^)? (`guard` $guard^)? `before` $before
    `tile` $tile `strides` $strides `dilations` $dilations
  }], [Pure, AttrSizedOperandSegments]>;

//===--- Symbols, checks and the heap ---===//

def Core_SymbolsOp : Core_Op<"symbols"> {
  let summary = "defines symbols as the elements of a small tensor of integers";
  let arguments = (ins Core_Tensor:$input, Core_DimsAttr:$symbols);
  let assemblyFormat = "$symbols `=` $input attr-dict `:` qualified(type($input))";
}

def Core_CheckOp : Core_Op<"check"> {
  let summary = "ends the run if `condition` is 0; each {} in the message is one of `values`";
  let arguments = (ins Core_DimsAttr:$condition, StrAttr:$message, Core_DimsAttr:$values);
  let assemblyFormat = "$condition `else` $message $values attr-dict";
}

def Core_BoxOp : Core_Op<"box", [Pure]> {
  let summary = "a tensor as a heap value";
  let arguments = (ins Core_Tensor:$input);
  let results = (outs Core_Box:$result);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
}

def Core_UnboxOp : Core_TensorOp<"unbox",
    "the tensor in a heap value; defines the symbols in `defines`, which are among its dimensions",
    (ins Core_Heap:$input, Core_DimsAttr:$defines), "$input `defines` $defines", []>;

def Core_CallOp : Core_Op<"call"> {
  let summary = "calls one of the runtime's kernels";
  let arguments = (ins StrAttr:$kernel, Variadic<Core_Heap>:$inputs);
  let results = (outs Variadic<Core_Heap>:$results);
  let assemblyFormat = "$kernel `(` $inputs `)` attr-dict `:` functional-type(operands, results)";
}

//===--- Control flow, on heap values ---===//

def Core_IfOp : Core_Op<"if", [RecursiveMemoryEffects]> {
  let summary = "runs the first region if `condition` is not 0, and else the second";
  let arguments = (ins Core_DimsAttr:$condition);
  let results = (outs Variadic<Core_Heap>:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = "$condition $thenRegion `else` $elseRegion attr-dict (`:` type($results)^)?";
}

def Core_LoopOp : Core_Op<"loop", [RecursiveMemoryEffects]> {
  let summary = "runs the body at most `count` times, and defines `counter` in it";
  let arguments = (ins Core_DimsAttr:$counter, Core_DimsAttr:$count, Variadic<Core_Heap>:$inits);
  let results = (outs Variadic<Core_Heap>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat =
      "$counter `to` $count `(` $inits `)` $body attr-dict `:` functional-type(operands, results)";
}

//===--- Fusion ---===//

def Core_GroupOp : Core_TensorOp<"group",
    "ops that run as one kernel; only the value that it yields is stored",
    (ins Variadic<Core_Tensor>:$inputs), "`(` $inputs `)` $body",
    [IsolatedFromAbove, RecursiveMemoryEffects]> {
  let regions = (region SizedRegion<1>:$body);
}

#endif
