// Writes the kernel registry that ops/Registry.cpp includes.
#include "gen/Emitters.h"

#include "core/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;
using llvm::StringRef;

namespace nicolo::gen {

static void emitDeclaration(const schema::ManifestEntry &entry, const schema::Operator &op,
                            llvm::raw_ostream &out) {
  StringRef kernel = entry.kernels.front();
  if (kernel == schema::functionBodyKernel)
    return;
  if (llvm::isDigit(kernel.front()) ||
      !llvm::all_of(kernel, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    throw Error(entry.where + ": '" + kernel.str() + "' is not the name of a C++ function");
  out << formatv("Results {0}(Builder &, onnx::{1});\n", kernel, op.className());
}

/// The first `ownCount` entries are the provider's own, and the rest its fallback.
static void emitEntries(StringRef provider, const schema::Manifest &manifest, ptrdiff_t ownCount,
                        const schema::Ledger &ledger, llvm::raw_ostream &out) {
  out << "\nconstexpr Registry::Entry " << provider << "Entries[] = {\n";
  for (const schema::ManifestEntry &entry : manifest) {
    const schema::Operator &op = resolveEntry(entry, ledger);
    const std::string &kernel = entry.kernels.front();
    std::string lower = "nullptr";
    if (kernel != schema::functionBodyKernel)
      lower = formatv("lowerAs<onnx::{0}, ops::{1}>", op.className(), kernel);
    out << formatv("    {{\"onnx.{0}\", {1}, {2}, \"{3}\", {{\"{4}\", {5}, \"{6}\"}},\n",
                   op.mnemonic(), entry.opsets.first, entry.opsets.last, entry.tensorTypes(),
                   kernel, lower, &entry - manifest.data() < ownCount ? provider : "portable");
  }
  out << "};\n";
}

void emitRegistry(const schema::Ledger &ledger, const schema::Manifest &portable,
                  const schema::Manifest &tuned, llvm::raw_ostream &out) {
  out << "namespace ops {\n";
  for (const schema::ManifestEntry &entry :
       llvm::concat<const schema::ManifestEntry>(portable, tuned))
    emitDeclaration(entry, resolveEntry(entry, ledger), out);
  out << "} // namespace ops\n";
  emitEntries("portable", portable, std::ssize(portable), ledger, out);
  emitEntries("tuned", mergeManifests(tuned, portable), std::ssize(tuned), ledger, out);
}

} // namespace nicolo::gen
