// The tables with which one row passes the crowns of many trees at once.
#pragma once

#include "../runtime/kernels/ForestTables.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <vector>

namespace nicolo {

struct ForestPanels {
  std::vector<rt::Panel> panels;
  std::vector<rt::BinnedFeature> features;
  std::vector<uint32_t> bounds;
  std::vector<rt::Bin> bins;
  std::vector<rt::GroupExits> exitsLeft;
};

/// Gives nothing if a tree is deep, or if walking the trees would be faster.
std::optional<ForestPanels> buildPanels(llvm::ArrayRef<rt::Crown> crowns,
                                        llvm::ArrayRef<rt::CrownTest> tests,
                                        llvm::ArrayRef<rt::KeyColumn> columns,
                                        llvm::ArrayRef<float> categories);

} // namespace nicolo
