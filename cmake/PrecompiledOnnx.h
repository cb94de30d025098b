// What the importer and the operator definitions include, to be precompiled.
#pragma once

#include "PrecompiledMlir.h"
#include "onnx/Ops.h"
