// The operators of ai.onnx.ml that prepare features: scaling, encoding, and maps.
#include "ops/Casts.h"
#include "ops/Tables.h"

using namespace mlir;
using enum nicolo::ElementType;

namespace nicolo {
namespace {

/// A list with one value for all features of `x`, or one for each.
Tensor perFeature(Builder &b, List list, const Tensor &x) {
  if (list.size() == 1)
    return reshape(b.constant(list), {});
  b.require(x.rank() > 0 ? equal(x.dim(-1), list.size()) : Dim(0), "there are ", list.size(),
            " values for the features of ", x);
  return b.constant(list);
}

Tensor translate(Builder &b, const Tensor &x, List keys, List values, const Tensor &otherwise) {
  b.require(keys.size() == values.size(), "there are ", keys.size(), " keys but ", values.size(),
            " values");
  ElementType type = values.getType().getElement();
  Tensor positions = positionsIn(keys, x);
  return where(positions < 0, reshape(cast(otherwise, type), {}), pick(values, positions));
}

/// The keys and the values of a map.
std::pair<Tensor, Tensor> entriesOf(Builder &b, Value map) {
  auto type = llvm::cast<core::MapType>(map.getType());
  auto column = [&](int64_t number, ElementType element, const Dim &length) {
    return b.unbox(b.call("sequence_at", ValueRange{map, b.box(b.scalar(number))},
                          b.boxType(element, length))[0]);
  };
  Tensor keys = column(0, type.getKey(), Dim::unknown());
  return {keys,
          column(1, llvm::cast<core::TensorType>(type.getContent()).getElement(), keys.dim(0))};
}

/// A row of zeros or empty strings, with `values` at those of `positions` that are within it.
Tensor spread(Builder &b, const Tensor &values, const Tensor &positions, const Dim &width) {
  return scatter(
      Fn::Select, b.full({1, width}, 0, values.type()), values.shape(),
      [&](const Dims &index) { return Update{{0, positions.at(index)}, values.at(index)}; });
}

} // namespace

namespace ops {

Results arrayFeatureExtractor(Builder &b, onnx::ArrayFeatureExtractorOp op) {
  Tensor x = b[op.getX()];
  b.require(x.rank() > 0, "the input cannot be a scalar");
  return take(x.rank() == 1 ? withRank(x, 2) : x, nicolo::flatten(b[op.getY()]), -1);
}

Results binarizer(Builder &b, onnx::BinarizerOp op) {
  Tensor x = b[op.getX()];
  return nicolo::cast((isFloat(x.type()) ? x : nicolo::cast(x, F64)) > op.getThreshold(), x.type());
}

Results scaler(Builder &b, onnx::ScalerOp op) {
  Tensor x = b[op.getX()];
  x = x.type() == F64 ? x : nicolo::cast(x, F32);
  if (List offset = optionalList(b, op, {"offset"}))
    x = x - nicolo::cast(perFeature(b, offset, x), x.type());
  if (List scale = optionalList(b, op, {"scale"}))
    x = x * nicolo::cast(perFeature(b, scale, x), x.type());
  return nicolo::cast(x, F32);
}

Results normalizer(Builder &b, onnx::NormalizerOp op) {
  Tensor x = nicolo::cast(b[op.getX()], F32);
  StringRef norm = op.getNorm();
  requireSupported(llvm::is_contained({"MAX", "L1", "L2"}, norm),
                   "norm must be MAX, L1 or L2, not '", norm, "'");
  Tensor divisor = norm == "MAX"  ? reduce(Fn::Max, x, -1)
                   : norm == "L1" ? sum(abs(x), -1)
                                  : sqrt(sum(x * x, -1));
  return x / where(equal(divisor, 0), 1, divisor);
}

Results imputer(Builder &b, onnx::ImputerOp op) {
  Tensor x = b[op.getX()];
  bool isReal = isFloat(x.type());
  List imputed = requiredList(b, op, {isReal ? "imputed_value_floats" : "imputed_value_int64s"});
  float replaced = op.getReplacedValueFloat();
  Tensor isMissing = !isReal ? equal(nicolo::cast(x, I64), op.getReplacedValueInt64())
                     : std::isnan(replaced) ? isNan(x)
                                            : equal(x, replaced);
  return where(isMissing, nicolo::cast(perFeature(b, imputed, x), x.type()), x);
}

/// An input with more features than `inputdimensions` says is cut, and one with fewer is padded.
Results featureVectorizer(Builder &b, onnx::FeatureVectorizerOp op) {
  Tensors parts = b[op.getX()];
  ArrayRef<int64_t> widths = op.getInputdimensions().value_or(ArrayRef<int64_t>());
  b.require(widths.empty() || widths.size() == parts.size(),
            "inputdimensions must have an entry for each input");
  for (auto [number, part] : llvm::enumerate(parts)) {
    Tensor rows = withRank(part, std::max<int64_t>(part.rank(), 2));
    part = reshape(nicolo::cast(rows, F32), {rows.dim(0), product(rows.shape().drop_front())});
    if (!widths.empty())
      part = pad(part, {0, 0}, {0, b.extent(widths[number]) - part.dim(1)}, 0);
  }
  return nicolo::concat(parts, 1);
}

Results labelEncoder(Builder &b, onnx::LabelEncoderOp op) {
  List keys = requiredList(b, op, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"});
  List values =
      requiredList(b, op, {"values_tensor", "values_strings", "values_int64s", "values_floats"});
  ElementType type = values.getType().getElement();
  List given = optionalList(b, op, {"default_tensor"});
  return translate(b, b[op.getX()], keys, values,
                   given            ? b.constant(given)
                   : type == String ? b.constant(listOf(b, op.getDefaultString()))
                   : isFloat(type)  ? b.scalar(op.getDefaultFloat(), type)
                                    : b.scalar(op.getDefaultInt64()));
}

Results categoryMapper(Builder &b, onnx::CategoryMapperOp op) {
  Tensor x = b[op.getX()];
  List strings = requiredList(b, op, {"cats_strings"});
  List integers = requiredList(b, op, {"cats_int64s"});
  return x.type() == String
             ? translate(b, x, strings, integers, b.scalar(op.getDefaultInt64()))
             : translate(b, x, integers, strings, b.constant(listOf(b, op.getDefaultString())));
}

Results oneHotEncoder(Builder &b, onnx::OneHotEncoderOp op) {
  Tensor x = b[op.getX()];
  bool isText = x.type() == String;
  List categories = requiredList(b, op, {isText ? "cats_strings" : "cats_int64s"});
  Tensor positions = positionsIn(categories, isText ? x : nicolo::cast(x, I64));
  if (isFloat(x.type()))
    positions = where(isNan(x), -1, positions);
  if (!op.getZeros())
    b.require(lessEqual(0, b.dim(reduce(Fn::Min, nicolo::flatten(positions), 0))),
              "the input has a category that is not known, and zeros is 0");
  return scatter(Fn::Select, b.full(join(x.shape(), Dim(categories.size())), 0, F32), x.shape(),
                 [&](const Dims &index) {
                   Index place(index.begin(), index.end());
                   place.push_back(positions.at(index));
                   return Update{place, b.scalar(1, F32)};
                 });
}

Results dictVectorizer(Builder &b, onnx::DictVectorizerOp op) {
  auto [keys, values] = entriesOf(b, b.lowered(op.getX()));
  List vocabulary =
      requiredList(b, op, {keys.type() == String ? "string_vocabulary" : "int64_vocabulary"});
  return spread(b, values, positionsIn(vocabulary, keys), vocabulary.size());
}

Results castMap(Builder &b, onnx::CastMapOp op) {
  StringRef to = op.getCastTo(), form = op.getMapForm();
  requireSupported(llvm::is_contained({"TO_FLOAT", "TO_INT64", "TO_STRING"}, to),
                   "cast_to must be TO_FLOAT, TO_INT64 or TO_STRING, not '", to, "'");
  requireSupported(form == "DENSE" || form == "SPARSE", "map_form must be DENSE or SPARSE, not '",
                   form, "'");
  auto [keys, given] = entriesOf(b, b.lowered(op.getX()));
  Tensor values = castWithText(given, to == "TO_FLOAT" ? F32 : to == "TO_INT64" ? I64 : String);
  if (form == "SPARSE") {
    b.require(lessEqual(0, b.dim(reduce(Fn::Min, keys, 0))), "a sparse map has a negative key");
    return spread(b, values, keys, b.extent(op.getMaxMap()));
  }
  NamedAttribute ascending("largest", mlir::Builder(b.context()).getI64IntegerAttr(0));
  Tensor order = b.apply<onnx::TopKOp>({keys, b.vector(keys.shape())}, ascending)[1];
  return withRank(take(values, order, 0), 2);
}

Results zipMap(Builder &b, onnx::ZipMapOp op) {
  Tensor x = b[op.getX()];
  Tensor keys = b.constant(requiredList(b, op, {"classlabels_strings", "classlabels_int64s"}));
  b.require(x.rank() == 1 || x.rank() == 2 ? nicolo::equal(x.dim(-1), keys.dim(0)) : Dim(0),
            "the input must have a column for each of ", keys.dim(0), " labels, but is ", x);
  Type map = core::MapType::get(b.context(), keys.type(), b.tensorType(F32, {}));
  return b.call("zip_map", ValueRange{b.box(withRank(x, 2)), b.box(keys)},
                core::SequenceType::get(b.context(), map))[0];
}

} // namespace ops
} // namespace nicolo
