// Splits the short texts in a manifest, signatures and shapes, into words and signs.
#pragma once

#include "core/Error.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace nicolo::schema {

class Scanner {
public:
  /// `subject` starts each error message.
  Scanner(llvm::StringRef text, std::string subject) : rest(text), subject(std::move(subject)) {}

  bool sees(llvm::StringRef sign) const { return rest.ltrim().starts_with(sign); }
  bool accept(llvm::StringRef sign) { return (rest = rest.ltrim()).consume_front(sign); }

  void expect(llvm::StringRef sign) {
    if (!accept(sign))
      expected("'" + sign + "'");
  }

  void expectEnd() const {
    if (!rest.ltrim().empty())
      expected("the end");
  }

  /// Letters, digits, underscores and any of `others`. It may be empty.
  llvm::StringRef word(llvm::StringRef others = "") {
    rest = rest.ltrim();
    return take(
        rest.find_if([&](char c) { return !llvm::isAlnum(c) && c != '_' && !others.contains(c); }));
  }

  /// The text before `sign`, which is skipped too.
  llvm::StringRef upTo(llvm::StringRef sign) {
    llvm::StringRef text = take(rest.find(sign));
    expect(sign);
    return text;
  }

  /// Reads items between commas, and then `closer`.
  void list(llvm::StringRef closer, llvm::function_ref<void()> item) {
    if (accept(closer))
      return;
    do
      item();
    while (accept(","));
    expect(closer);
  }

  [[noreturn]] void fail(const llvm::Twine &message) const {
    throw Error(subject + ": " + message);
  }

  [[noreturn]] void expected(const llvm::Twine &what) const {
    llvm::StringRef next = rest.trim().take_front(24);
    fail("expected " + what + (next.empty() ? " at the end" : " before '" + next.str() + "'"));
  }

private:
  llvm::StringRef take(size_t count) {
    llvm::StringRef text = rest.take_front(count);
    rest = rest.substr(count);
    return text;
  }

  llvm::StringRef rest;
  std::string subject;
};

} // namespace nicolo::schema
