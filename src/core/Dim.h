// Symbolic integers: the dimensions of tensors, and the indices into them.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <concepts>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

namespace nicolo {

struct Atom;
struct Term;

/// No extent of a tensor is larger.
constexpr int64_t maxExtent = int64_t(1) << 48;

/// Inclusive bounds. The ends of int64_t stand for "no bound".
struct Range {
  int64_t low, high;
};

enum class AtomKind : uint8_t {
  // Symbols.
  Size,    ///< s0: an extent, from 0 to maxExtent
  Value,   ///< v0: any integer
  Axis,    ///< i0: the position along an axis of the enclosing core.compute or core.scatter
  Operand, ///< j0: the value of an index operand of a core.load
  Loop,    ///< l0: a variable of a generated kernel, below its one operand if it has one
  Unknown, ///< ?: not inferred yet
  // Functions of their operands.
  Div,
  Mod,
  Min,
  Max,
  Less,
  Equal,
  Broadcast,
};

/// An immutable integer expression, kept as a polynomial over atoms in one canonical form.
/// Equality is structural: `a == b` proves that two values are equal, and `a != b` proves nothing.
class Dim {
public:
  Dim() = default;
  template <std::integral T> Dim(T value) : offset(static_cast<int64_t>(value)) {}
  static Dim symbol(AtomKind kind, int64_t id);
  /// A loop variable that stays within [0, extent).
  static Dim loop(int64_t id, const Dim &extent);
  static Dim unknown() { return symbol(AtomKind::Unknown, 0); }

  bool isConstant() const { return !sum; }
  std::optional<int64_t> constant() const { return sum ? std::nullopt : std::optional(offset); }
  /// The atom that this is, if it is just one.
  const Atom *atom() const;
  int64_t constantTerm() const { return offset; }
  llvm::ArrayRef<Term> terms() const;
  Range range() const;
  /// The number of atoms, counting nested ones.
  int64_t complexity() const;
  uint64_t hash() const;

  /// Visits every atom, outermost first.
  void walk(llvm::function_ref<void(const Dim &)> visit) const;
  bool contains(const Dim &atom) const;
  bool contains(AtomKind kind) const;
  /// Replaces each atom for which `replacement` has an answer, and simplifies.
  Dim substitute(llvm::function_ref<std::optional<Dim>(const Dim &)> replacement) const;
  Dim substitute(const Dim &atom, const Dim &replacement) const;
  /// The c for which this is c * atom + rest, where neither c nor rest contains the atom.
  std::optional<Dim> coefficient(const Dim &atom) const;

  std::string str() const;

  friend bool operator==(const Dim &a, const Dim &b);
  friend Dim operator+(const Dim &a, const Dim &b);
  friend Dim operator*(const Dim &a, const Dim &b);
  friend Dim operator-(const Dim &a) { return a * -1; }
  friend Dim operator-(const Dim &a, const Dim &b) { return a + -b; }
  Dim &operator+=(const Dim &other) { return *this = *this + other; }
  Dim &operator*=(const Dim &other) { return *this = *this * other; }

  /// The raw constructors of the canonical form. They do not simplify.
  static Dim ofAtom(AtomKind kind, int64_t id, std::vector<Dim> operands, Range range);
  static Dim ofTerms(std::vector<Term> terms, int64_t offset = 0);

private:
  struct Sum;
  int64_t offset = 0;
  std::shared_ptr<const Sum> sum;
};

using Dims = llvm::SmallVector<Dim, 4>;

struct Atom {
  AtomKind kind;
  int64_t id;
  std::vector<Dim> operands;
  Range range;
  uint64_t hash;
  int64_t complexity;
  uint32_t kinds; ///< a bit for each AtomKind in it

  bool isSymbol() const { return kind <= AtomKind::Unknown; }
};

struct Term {
  int64_t coefficient;
  llvm::SmallVector<std::shared_ptr<const Atom>, 2> factors;

  Dim factor(size_t index) const { return Dim::ofTerms({{1, {factors[index]}}}); }
  Dim value() const { return Dim::ofTerms({*this}); }
};

struct DimHash {
  size_t operator()(const Dim &dim) const { return dim.hash(); }
};
template <typename T> using DimMap = std::unordered_map<Dim, T, DimHash>;
inline llvm::hash_code hash_value(const Dim &dim) { return dim.hash(); }
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Dim &dim);

/// Division rounds down, and the remainder has the divisor's sign. Dividing by zero does not trap,
/// but its value is unspecified.
Dim floorDiv(const Dim &a, const Dim &b);
Dim ceilDiv(const Dim &a, const Dim &b);
Dim mod(const Dim &a, const Dim &b);
/// a / b, if b divides a whatever the symbols are.
std::optional<Dim> exactDiv(const Dim &a, const Dim &b);
Dim min(const Dim &a, const Dim &b);
Dim max(const Dim &a, const Dim &b);
Dim clamp(const Dim &x, const Dim &low, const Dim &high);
/// The extent that two broadcast to: whichever is not 1. The caller checks that they fit.
Dim broadcast(const Dim &a, const Dim &b);

// Conditions are 0 or 1.
Dim less(const Dim &a, const Dim &b);
Dim lessEqual(const Dim &a, const Dim &b);
Dim equal(const Dim &a, const Dim &b);
Dim both(const Dim &a, const Dim &b);
Dim either(const Dim &a, const Dim &b);
Dim select(const Dim &condition, const Dim &a, const Dim &b);

/// Applies the function that an atom of this kind stands for.
Dim applyFunction(AtomKind kind, llvm::ArrayRef<Dim> operands);

Dim product(llvm::ArrayRef<Dim> dims);
/// The row-major offset of an element, and its inverse.
Dim linearize(llvm::ArrayRef<Dim> index, llvm::ArrayRef<Dim> shape);
Dims delinearize(const Dim &offset, llvm::ArrayRef<Dim> shape);

} // namespace nicolo
