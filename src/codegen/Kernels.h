// The kernel for each kind of group. Each emits the tasks and fills in the rest of the launch.
#pragma once

#include "codegen/Elements.h"

namespace nicolo {

/// Whether the atom is one whose value a kernel gets from its caller.
bool isArgument(const Dim &atom);

void emitLoopKernel(KernelEmitter &e);
void emitProductKernel(KernelEmitter &e, core::ProductOp op);
void emitAttentionKernel(KernelEmitter &e, core::ProductOp scores, core::ProductOp values);
/// A group in a recurrence, with its product or null. Its tasks are rows, and the number of the
/// step follows its other arguments.
void emitStepKernel(KernelEmitter &e, core::ProductOp op);
void emitWinogradKernel(KernelEmitter &e, core::WinogradOp op);
/// `expansion` is the product whose epilogue gives the input, or null.
void emitDepthwiseKernel(KernelEmitter &e, core::DepthwiseOp op, core::ProductOp expansion);

} // namespace nicolo
