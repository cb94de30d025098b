// A profile as text, as JSON, as a trace and as a page.
#pragma once

#include "tools/Profile.h"

#include "llvm/Support/JSON.h"

namespace nicolo {

/// `order` is "loss", "time" or "run". At most `top` kernels are listed, unless that is 0.
void printProfile(llvm::raw_ostream &os, const Profile &profile, llvm::StringRef order, size_t top);
llvm::json::Value profileAsJson(const Profile &profile);
/// In the Trace Event format, which Perfetto reads.
llvm::json::Value profileAsTrace(const Profile &profile);
/// One HTML page that needs no other file.
std::string profileAsPage(const Profile &profile);

} // namespace nicolo
