// Puts the weights into a linked file or a file of their own, so that they never pass through the
// linker.
#pragma once

#include "driver/Link.h"
#include "driver/OutputFile.h"

#include "runtime/Abi.h"

namespace nicolo {

/// Writes `image`, a library whose last segment is the weights' placeholder, with the job's weights
/// in that place. If the job keeps its weights apart, these two write `image` as it is.
void writeWithWeights(std::string image, const LinkJob &job, OutputFile &file);
/// The same for an object file.
void writeObjectWithWeights(std::string image, const LinkJob &job, OutputFile &file);

rt::WeightFileHeader writeWeightFile(const LinkJob &job, OutputFile &file);

} // namespace nicolo
