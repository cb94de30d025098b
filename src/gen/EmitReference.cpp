// Writes the reference page of the onnx dialect, in Markdown.
#include "gen/Emitters.h"

#include "schema/Forms.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;
using llvm::StringRef;

namespace nicolo::gen {
namespace {

constexpr llvm::StringLiteral introduction = R"(# The `onnx` dialect

`nicolo compile MODEL --emit onnx` prints a model in this dialect, and `nicolo-opt` reads it. Each op
follows one version of an ONNX schema, and [ONNX's manual](https://onnx.ai/onnx/operators/) says what
it computes. The importer upgrades a node of an older version, and records that in `onnx.version`.

```mlir
%y = onnx.Clip(%x, none, %max) : (!core.tensor<f32[s0]>, !core.tensor<f32[]>) -> !core.tensor<f32[s0]>
```

An operand that is left out is written `none`, and a result that is left out has the type `none`.
Subgraphs are regions, which follow the type under their names. Below, `?` marks what is optional and
`...` what may be repeated. The [operator table](operators.md) has the types behind each variable.

| Other op | Purpose |
|---|---|
| `onnx.yield` | Ends a region, with the subgraph's outputs |
| `onnx.unknown` | A node whose operator is not in the dialect, which a [custom kernel](custom-kernels.md) may supply |
)";

void emitRow(StringRef role, llvm::ArrayRef<std::string> items, llvm::raw_ostream &out) {
  if (!items.empty())
    out << "- " << role << ": " << llvm::join(items, ", ") << "\n";
}

void emitParameters(StringRef role, const schema::Operator &op,
                    llvm::ArrayRef<schema::Parameter> parameters, llvm::raw_ostream &out) {
  std::vector<std::string> items;
  for (const schema::Parameter &parameter : parameters)
    items.push_back(formatv("`{0}: {1}{2}`", parameter.identifier, constraintName(op, parameter),
                            parameter.arity == schema::Arity::Single     ? ""
                            : parameter.arity == schema::Arity::Optional ? "?"
                                                                         : "..."));
  emitRow(role, items, out);
}

void emitAttributes(StringRef role, llvm::ArrayRef<schema::Attribute> attributes,
                    llvm::raw_ostream &out) {
  std::vector<std::string> items;
  for (const schema::Attribute &attribute : attributes) {
    std::string value = spellDefault(attribute);
    items.push_back(formatv("`{0}: {1}{2}`", attribute.identifier, nameOf(attribute.kind),
                            !value.empty()       ? " = " + value
                            : attribute.required ? ""
                                                 : "?"));
  }
  emitRow(role, items, out);
}

} // namespace

void emitReference(const schema::Ledger &ledger, llvm::raw_ostream &out) {
  out << introduction;
  std::map<StringRef, std::vector<const schema::Operator *>> domains;
  for (const schema::Operator &op : llvm::make_second_range(ledger))
    domains[op.domain].push_back(&op);
  for (const auto &[domain, operators] : domains) {
    out << "\n## " << domain << "\n";
    for (const schema::Operator *op : operators) {
      out << formatv("\n### `onnx.{0}`\n\nVersion {1} of {2}, as the class `onnx::{3}`.{4}\n\n",
                     op->mnemonic(), op->version, op->name, op->className(),
                     op->hasFunctionBody ? " It has a function body." : "");
      emitParameters("Operands", *op, op->inputs, out);
      emitAttributes("Attributes", op->attributes, out);
      emitAttributes("Regions", op->graphs, out);
      emitParameters("Results", *op, op->outputs, out);
    }
  }
}

} // namespace nicolo::gen
