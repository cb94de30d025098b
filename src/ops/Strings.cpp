// The operators on strings, and on the words of texts.
#include "../runtime/kernels/Dictionary.h"
#include "ops/CaseMapping.h"
#include "ops/Regex.h"
#include "ops/Tables.h"

#include "llvm/Support/ConvertUTF.h"

#include <map>

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

/// The tokenizer tries its separators by recursion.
constexpr size_t mostSeparators = 1024;

Tensor callOnPairs(StringRef kernel, const Tensor &x, const Tensor &y, ElementType type) {
  Dims shape = broadcastShape(x.graph(), x.shape(), y.shape());
  return callOnElements(kernel, {expand(x, shape), expand(y, shape)}, type);
}

Tensor textScalar(Builder &b, StringRef text) { return reshape(b.vector(ArrayRef(text)), {}); }

Tensor automatonOf(Builder &b, StringRef pattern) {
  return constantBytes(b, buildAutomaton(parseRegex(pattern)));
}

Tensor changeCase(const Tensor &x, const CaseMapping &mapping) {
  std::vector<int32_t> table(rt::casedCodePoints / rt::caseBlock);
  std::map<std::vector<int32_t>, int32_t> offsets;
  for (int32_t first = 0; first < rt::casedCodePoints; first += rt::caseBlock) {
    std::vector<int32_t> block;
    for (int32_t point : llvm::seq(first, first + rt::caseBlock))
      block.push_back(mapping(point) - point);
    auto [entry, isNew] = offsets.try_emplace(block, table.size());
    table[first / rt::caseBlock] = entry->second;
    if (isNew)
      llvm::append_range(table, block);
  }
  Tensor weights = x.graph().constant<int32_t>(I32, Dim(table.size()), table);
  return callOnElements("string_change_case", {x, weights}, String);
}

std::string mapCase(StringRef text, const CaseMapping &mapping) {
  std::wstring points;
  if (!llvm::ConvertUTF8toWide(text, points))
    Graph::fail("a stop word is not valid UTF-8");
  std::ranges::transform(points, points.begin(), mapping);
  std::string changed;
  llvm::convertWideToUTF8(points, changed);
  return changed;
}

/// Calls a kernel that cuts strings up, and gives the tokens along a new last axis, and their
/// counts.
Tensors cutUp(Builder &b, StringRef kernel, ArrayRef<Tensor> inputs) {
  const Tensor &x = inputs[0];
  Tensors cut =
      b.call(kernel, inputs,
             {b.tensorType(String, {x.size(), Dim::unknown()}), b.tensorType(I64, x.shape())});
  return {reshape(cut[0], join(x.shape(), cut[0].dim(1))), cut[1]};
}

/// The dictionary of all n-grams in the pool and their prefixes, the column that each counts in,
/// and the entry of each token alone.
Tensors ngramTables(Builder &b, onnx::TfIdfVectorizerOp op, List pool) {
  // A token stands for the position that positionsIn gives it: its last in the pool.
  auto spelling = [&](int64_t at) {
    return pool.getType().getElement() == String ? pool.getString(at).str()
                                                 : std::to_string(pool.getInteger(at));
  };
  llvm::StringMap<int32_t> tokens, positions;
  for (int64_t at : llvm::seq(pool.size()))
    tokens[spelling(at)] = static_cast<int32_t>(at);

  ArrayRef<int64_t> starts = op.getNgramCounts(), indexes = op.getNgramIndexes();
  SmallVector<StringRef> keys;
  SmallVector<int64_t> columns, singles(pool.size(), -1);
  for (auto [number, start] : llvm::enumerate(starts)) {
    int64_t length = int64_t(number) + 1;
    int64_t end = length < std::ssize(starts) ? starts[length] : pool.size();
    b.require(start >= 0 && start <= end && end <= pool.size() && (end - start) % length == 0 &&
                  (end - start) / length <= std::ssize(indexes),
              "ngram_counts and ngram_indexes do not fit the pool");
    for (int64_t first = start; first < end; first += length) {
      int32_t ngram = -1;
      for (int64_t at : llvm::seq(first, first + length)) {
        auto [entry, isNew] = positions.try_emplace(
            rt::bytesOf(rt::NgramKey{ngram, tokens[spelling(at)]}), keys.size());
        if (isNew) {
          keys.push_back(entry->first());
          columns.push_back(-1);
        }
        ngram = entry->second;
        if (at == first)
          singles[tokens[spelling(at)]] = ngram;
      }
      if (int64_t column = indexes.consume_front();
          length >= op.getMinGramLength() && length <= op.getMaxGramLength())
        columns[ngram] = column;
    }
  }
  Tensors tables = dictionaryOf(b, keys);
  tables.append({b.vector(ArrayRef(columns)), b.vector(ArrayRef(singles))});
  return tables;
}

} // namespace

namespace ops {

Results equalStrings(Builder &b, onnx::EqualOp op) {
  return callOnPairs("string_equal", b[op.getA()], b[op.getB()], Bool);
}

Results stringConcat(Builder &b, onnx::StringConcatOp op) {
  return callOnPairs("string_concat", b[op.getX()], b[op.getY()], String);
}

Results stringSplit(Builder &b, onnx::StringSplitOp op) {
  Tensor x = b[op.getX()], most = b.scalar(std::max<int64_t>(op.getMaxsplit().value_or(-1), -1));
  StringRef delimiter = op.getDelimiter().value_or("");
  return delimiter.empty() ? cutUp(b, "split_at_spaces", {x, most})
                           : cutUp(b, "split_at_delimiter", {x, most, constantBytes(b, delimiter)});
}

Results regexFullMatch(Builder &b, onnx::RegexFullMatchOp op) {
  return callOnElements("regex_full_match",
                        {b[op.getX()], automatonOf(b, op.getPattern().value_or(""))}, Bool);
}

Results stringNormalizer(Builder &b, onnx::StringNormalizerOp op) {
  Tensor x = b[op.getX()];
  StringRef action = op.getCaseChangeAction();
  requireSupported(llvm::is_contained({"NONE", "LOWER", "UPPER"}, action),
                   "case_change_action must be NONE, LOWER or UPPER, not '", action, "'");
  b.require(x.rank() == 2 ? nicolo::equal(x.dim(0), 1) : Dim(x.rank() == 1),
            "the input must have shape [C] or [1,C], not ", x);
  // As in ONNX Runtime, the locale is only looked up where a case changes.
  auto getMapping = [&](LetterCase target) {
    return getCaseMapping(op.getLocale().value_or(""), target);
  };
  if (auto stopwords = op.getStopwords(); stopwords && !stopwords->empty()) {
    bool isExact = op.getIsCaseSensitive() != 0;
    CaseMapping toLower = isExact ? CaseMapping() : getMapping(LetterCase::Lower);
    auto words = llvm::map_to_vector(
        *stopwords, [&](StringRef word) { return isExact ? word.str() : mapCase(word, toLower); });
    Tensor positions = positionsIn(listOf(b, llvm::to_vector_of<StringRef>(words)),
                                   isExact ? x : changeCase(x, toLower));
    x = withRank(
        b.call("string_filter", {x, positions < 0}, b.tensorType(String, Dim::unknown()))[0],
        x.rank());
  }
  return action == "NONE"
             ? x
             : changeCase(x, getMapping(action == "LOWER" ? LetterCase::Lower : LetterCase::Upper));
}

Results tfIdfVectorizer(Builder &b, onnx::TfIdfVectorizerOp op) {
  Tensor x = b[op.getX()];
  StringRef mode = op.getMode();
  ArrayRef<int64_t> indexes = op.getNgramIndexes();
  b.require(x.rank() <= 2, "the input must have shape [C] or [N,C], not ", x);
  requireSupported(llvm::is_contained({"TF", "IDF", "TFIDF"}, mode),
                   "mode must be TF, IDF or TFIDF, not '", mode, "'");
  requireSupported(
      !indexes.empty() && std::ranges::min(indexes) >= 0 && std::ranges::max(indexes) < maxExtent &&
          op.getMaxSkipCount() >= 0,
      "ngram_indexes must have elements, and neither they nor max_skip_count be negative");
  int64_t width = std::ranges::max(indexes) + 1;
  List pool = requiredList(b, op, {"pool_strings", "pool_int64s"});
  Tensors inputs{withRank(positionsIn(pool, x), 2)};
  inputs.append(ngramTables(b, op, pool));
  inputs.append({b.scalar(width), b.scalar(op.getMaxSkipCount())});
  Tensor counts = b.call("count_ngrams", inputs, b.tensorType(F32, {inputs[0].dim(0), width}))[0];
  if (mode == "IDF")
    counts = nicolo::min(counts, 1);
  if (List weights = optionalList(b, op, {"weights"}); weights && mode != "TF") {
    b.require(weights.size() == std::ssize(indexes), "weights and ngram_indexes differ in length");
    Tensor given = b.constant(weights), columns = b.vector(indexes);
    counts =
        counts * scatter(Fn::Select, b.full(Dim(width), 1, F32), given.shape(),
                         [&](const Dims &at) { return Update{{columns.at(at)}, given.at(at)}; });
  }
  return x.rank() == 2 ? counts : nicolo::squeeze(counts, 0);
}

Results tokenizer(Builder &b, onnx::MicrosoftTokenizerOp op) {
  SmallVector<StringRef> separators = op.getSeparators().value_or(SmallVector<StringRef>());
  StringRef expression = op.getTokenexp().value_or("");
  requireSupported(separators.empty() != expression.empty(),
                   "exactly one of separators and tokenexp must be set");
  requireSupported(op.getMincharnum() > 0, "mincharnum must be positive");
  requireSupported(separators.size() <= mostSeparators, "there are over ", mostSeparators,
                   " separators");
  // Both forms ask for single characters, which include the newline.
  if (expression == "." || (separators.size() == 1 && separators[0].empty()))
    expression = "(?s).";
  Tensors inputs{b[op.getX()], b.scalar(op.getMincharnum())};
  for (StringRef pattern : expression.empty() ? ArrayRef(separators) : ArrayRef(expression))
    inputs.push_back(automatonOf(b, pattern));
  Tensors cut = cutUp(b, expression.empty() ? "split_at_matches" : "split_into_matches", inputs);

  Tensor tokens = cut[0], counts = nicolo::unsqueeze(cut[1], -1);
  Tensor padding = textScalar(b, op.getPadValue());
  if (!op.getMark())
    return where(b.iota(tokens.dim(-1)) < counts, tokens, padding);
  // Where there are no tokens at all, there are no marks either.
  Dims before(tokens.rank(), 0);
  before.back() = nicolo::min(tokens.dim(-1), 1);
  tokens = nicolo::pad(tokens, before, before, textScalar(b, "\x02"));
  Tensor position = b.iota(tokens.dim(-1));
  return where(position <= counts, tokens,
               where(equal(position, counts + 1), textScalar(b, "\x03"), padding));
}

} // namespace ops
} // namespace nicolo
