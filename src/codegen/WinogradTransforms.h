// Winograd's input and output transforms along one axis, on vectors of channels.
#pragma once

#include "codegen/Emitter.h"
#include "core/Winograd.h"

namespace nicolo {

Values transformInputs(Emitter &e, const WinogradAxis &axis, llvm::ArrayRef<mlir::Value> inputs);
Values transformOutputs(Emitter &e, const WinogradAxis &axis, llvm::ArrayRef<mlir::Value> points);

} // namespace nicolo
