// The forms that an operator has had, and how each is spelled for readers.
#pragma once

#include "schema/Operator.h"

#include <map>
#include <set>

namespace nicolo::schema {

/// The versions of the schema up to that of `op`, newest first. Empty if it has no schema.
std::vector<int> versionsOf(const Operator &op);

/// The types that each variable may stand for in exactly this version.
using Constraints = std::map<std::string, std::set<std::string>>;
Constraints constraintsOf(const Operator &op);

/// The type variable of an input or output, or its one type.
std::string constraintName(const Operator &op, const Parameter &parameter);

/// "int", "float[]", ...
llvm::StringRef nameOf(AttributeKind kind);

/// Such as "1e-05", "\"NOTSET\"" or "[0, 2]". Empty if there is no default.
std::string spellDefault(const Attribute &attribute);

} // namespace nicolo::schema
