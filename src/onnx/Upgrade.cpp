// The rules that bring nodes of older opsets into the form that the dialect has.
//
// A version that only adds types, optional inputs or attributes needs no rule, and nor does a
// changed default. Ranks are not known yet, so rules compute with Shape, which lowering folds away.
#include "onnx/Upgrade.h"

#include "core/Error.h"
#include "core/Ops.h"
#include "onnx/OperatorTable.h"
#include "onnx/Ops.h"
#include "schema/Schemas.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace nicolo::onnx {
namespace {

using Values = SmallVector<Value>;

/// A node being upgraded, and short ways to edit it and to build round it.
struct Upgrade {
  OpBuilder &builder;
  Node &node;
  /// What happens to the op's results, last rule first.
  SmallVector<std::function<void(Values &)>> afterwards = {};

  Value &input(size_t position) {
    if (position >= node.inputs.size())
      node.inputs.resize(position + 1);
    return node.inputs[position];
  }
  bool wants(size_t output) const { return output < node.outputs.size() && node.outputs[output]; }

  /// Removes an attribute and returns it, or null.
  template <typename T = Attribute> T take(StringRef name) {
    return cast_or_null<T>(node.attributes.erase(name));
  }
  int64_t takeInt(StringRef name, int64_t otherwise) {
    auto value = take<IntegerAttr>(name);
    return value ? value.getInt() : otherwise;
  }
  void set(StringRef name, Attribute value) { node.attributes.set(name, value); }
  void set(StringRef name, int64_t value) { set(name, builder.getI64IntegerAttr(value)); }
  void set(StringRef name, StringRef value) { set(name, builder.getStringAttr(value)); }
  void respell(StringRef name, StringRef from, StringRef to) {
    if (node.attributes.get(name) == builder.getStringAttr(from))
      set(name, to);
  }
  void become(StringRef name) {
    node.form = OperatorTable::of(builder.getContext()).find(node.form->domain, name);
  }
  /// An absent attribute leaves the input as it is.
  void moveToInput(StringRef name, size_t position) {
    if (Attribute value = take(name))
      input(position) = constant(value);
  }
  /// For a float attribute whose input has the type of the first one.
  void moveToTypedInput(StringRef name, size_t position) {
    if (Attribute value = take(name)) {
      Value cast = emit<CastLikeOp>({constant(value), input(0)});
      input(position) = cast;
    }
  }

  NamedAttribute attribute(StringRef name, int64_t value) {
    return builder.getNamedAttr(name, builder.getI64IntegerAttr(value));
  }
  Value constant(Attribute value) {
    return core::ConstantOp::create(builder, node.location, toWeight(value));
  }
  Value ints(ArrayRef<int64_t> values) { return constant(builder.getDenseI64ArrayAttr(values)); }
  template <typename Op> Value emit(ArrayRef<Value> inputs, ArrayRef<NamedAttribute> given = {}) {
    return Op::create(builder, node.location, inputs, given)->getResult(0);
  }
  Value shape(Value x) { return emit<ShapeOp>(x); }
  Value extent(Value x, int64_t axis) {
    return emit<ShapeOp>(x, {attribute("start", axis), attribute("end", axis + 1)});
  }
  Value concat(ArrayRef<Value> vectors) { return emit<ConcatOp>(vectors, attribute("axis", 0)); }
  Value reshape(Value x, Value to) { return emit<ReshapeOp>({x, to}, attribute("allowzero", 1)); }
  Value flat(Value x) { return reshape(x, ints(-1)); }
  Value toInt64(Value x) { return emit<CastOp>(x, attribute("to", proto::TensorProto::INT64)); }

  /// Appends ones to the shape of `b`, so that its first dimension broadcasts to `a`'s `axis`.
  Value alignAt(Value b, Value a, int64_t axis) {
    Value shapeOfB = shape(b);
    Value missing =
        emit<SubOp>({shape(emit<ShapeOp>(a, attribute("start", axis))), shape(shapeOfB)});
    Value ones = emit<ExpandOp>({ints(1), emit<MaxOp>({missing, ints(0)})});
    return reshape(b, concat({shapeOfB, ones}));
  }

  /// Runs the op on its first input with the dimensions from `axis` on merged into one.
  void mergeDimensionsFrom(int64_t axis) {
    Value x = input(0);
    Value merged = extent(emit<FlattenOp>(x, attribute("axis", axis)), 1);
    input(0) = reshape(x, concat({emit<ShapeOp>(x, attribute("end", axis)), merged}));
    afterwards.push_back(
        [this, x](Values &results) { results[0] = reshape(results[0], shape(x)); });
  }
};

void alignSecondInput(Upgrade &u) {
  auto axis = u.take<IntegerAttr>("axis");
  if (u.takeInt("broadcast", 0) && axis)
    u.input(1) = u.alignAt(u.input(1), u.input(0), axis.getInt());
}

void batchNormalizationPerElement(Upgrade &u) {
  if (u.takeInt("spatial", 1))
    return;
  Value parameterShape = u.shape(u.input(1));
  u.mergeDimensionsFrom(1);
  for (Value &parameter : llvm::drop_begin(u.node.inputs))
    parameter = u.flat(parameter);
  u.afterwards.push_back([&u, parameterShape](Values &results) {
    for (auto [position, result] : llvm::enumerate(results))
      if (position > 0 && u.wants(position))
        result = u.reshape(result, parameterShape);
  });
}

/// Asking for the statistics meant training, and the batch's own were two more outputs.
void batchNormalizationOutputs(Upgrade &u) {
  bool isTest = u.takeInt("is_test", 0);
  if (!llvm::is_contained(llvm::drop_begin(u.node.outputs), true))
    return;
  SmallVector<bool> wanted = std::exchange(u.node.outputs, {true, !isTest, !isTest});
  u.set("training_mode", !isTest);
  u.afterwards.push_back([&u, wanted, isTest](Values &results) {
    u.node.outputs = wanted;
    if (isTest) {
      results = {results[0], u.input(3), u.input(4), u.input(3), u.input(4)};
    } else if (u.wants(3) || u.wants(4)) {
      // Without momentum, the running statistics are those of the batch.
      u.set("momentum", u.builder.getF32FloatAttr(0));
      auto batch = BatchNormalizationOp::create(u.builder, u.node.location, u.node.inputs,
                                                u.node.attributes);
      results.append({batch.getRunningMean(), batch.getRunningVar()});
    }
  });
}

void castToNamedType(Upgrade &u) {
  StringRef name = u.take<StringAttr>("to").getValue();
  proto::TensorProto::DataType type;
  if (!proto::TensorProto::DataType_Parse(name.upper(), &type))
    throw Error("there is no element type '" + name + "'");
  u.set("to", type);
}

void dropoutMaskOfInputType(Upgrade &u) {
  if (u.wants(1))
    u.afterwards.push_back(
        [&u](Values &results) { results[1] = u.emit<CastLikeOp>({results[1], u.input(0)}); });
}

void parametersPerGroup(Upgrade &u) {
  Value groups = u.ints(cast<IntegerAttr>(u.node.attributes.get("num_groups")).getInt());
  Value grid = u.concat({groups, u.emit<DivOp>({u.extent(u.input(0), 1), groups})});
  for (Value &parameter : llvm::drop_begin(u.node.inputs))
    parameter = u.flat(u.emit<ExpandOp>({u.reshape(parameter, u.ints({-1, 1})), grid}));
}

/// The first LabelEncoder maps either way between strings and their positions in a list.
void labelEncoderByPosition(Upgrade &u) {
  auto classes = u.take<ArrayAttr>("classes_strings");
  if (!classes)
    throw Error("LabelEncoder needs the attribute 'classes_strings'");
  u.become("CategoryMapper");
  u.set("cats_strings", classes);
  u.set("cats_int64s",
        u.builder.getDenseI64ArrayAttr(llvm::to_vector(llvm::seq<int64_t>(classes.size()))));
}

void integerExponent(Upgrade &u) {
  double p = u.take<FloatAttr>("p").getValueAsDouble();
  if (p != std::trunc(p) || std::abs(p) > INT32_MAX)
    throw Error("only a whole number is supported for the attribute 'p'");
  u.set("p", static_cast<int64_t>(p));
}

void upsampleScales(Upgrade &u) {
  auto scale = [&](StringRef name) { return u.take<FloatAttr>(name).getValue().convertToFloat(); };
  u.set("scales",
        u.builder.getDenseF32ArrayAttr({1, 1, scale("height_scale"), scale("width_scale")}));
}

void asymmetricResize(Upgrade &u) {
  u.become("Resize");
  u.node.inputs.insert(u.node.inputs.begin() + 1, Value());
  u.respell("mode", "bilinear", "linear");
  u.set("coordinate_transformation_mode", "asymmetric");
  u.set("nearest_mode", "floor");
}

/// Resize 10 takes the nearest element above along the axes that shrink, so these go first.
void shrinkByCeiling(Upgrade &u) {
  auto mode = cast_or_null<StringAttr>(u.node.attributes.get("mode"));
  Value scales = u.input(2);
  if (mode && mode != "nearest")
    return;
  if (auto known = scales.getDefiningOp<core::ConstantOp>();
      known && elementOf(known) == ElementType::F32 &&
      llvm::all_of(llvm::seq(known.getValue().size()),
                   [&](int64_t axis) { return known.getValue().getFloat(axis) >= 1; }))
    return;
  Value one = u.constant(u.builder.getF32FloatAttr(1));
  u.set("nearest_mode", "ceil");
  u.input(0) = u.emit<ResizeOp>({u.input(0), {}, u.emit<MinOp>({scales, one})}, u.node.attributes);
  u.set("nearest_mode", "floor");
  u.input(2) = u.emit<MaxOp>({scales, one});
}

/// Resize 11 cannot leave out `roi` and `scales`, so models pass empty tensors, and later ones too.
void dropEmptyInputs(Upgrade &u) {
  for (Value &input : llvm::drop_begin(u.node.inputs))
    if (auto known = input ? input.getDefiningOp<core::ConstantOp>() : nullptr)
      if (known.getValue().size() == 0)
        input = {};
}

/// Scan 8 has a batch axis in front, and a length for each sequence: an outer Scan runs over them.
void scanOverBatch(Upgrade &u) {
  Node &outer = u.node;
  bool hasLengths = bool(outer.inputs[0]);
  if (!hasLengths)
    outer.inputs.erase(outer.inputs.begin());

  auto region = std::make_unique<Region>();
  Block &body = region->emplaceBlock();
  for (size_t count = outer.inputs.size(); count > 0; --count)
    body.addArgument(core::UnknownType::get(u.builder.getContext()), outer.location);
  OpBuilder::InsertionGuard guard(u.builder);
  u.builder.setInsertionPointToEnd(&body);

  int64_t scanned = u.takeInt("num_scan_inputs", 0);
  Node inner{outer.location, outer.form, Values(body.getArguments().drop_front(hasLengths)),
             outer.outputs};
  int64_t states = std::ssize(inner.inputs) - scanned;
  if (scanned < 1 || states < 0 || states > std::ssize(outer.outputs))
    throw Error("'num_scan_inputs' does not fit Scan's inputs and outputs");
  inner.attributes.push_back(u.attribute("num_scan_inputs", scanned));
  if (Attribute directions = u.take("directions"))
    inner.attributes.set("scan_input_directions", directions);
  inner.graphs["body"] = std::exchange(outer.graphs["body"], nullptr);

  Value zero, padding;
  if (hasLengths) {
    zero = u.ints(0);
    Value length = u.flat(body.getArgument(0));
    padding = u.concat({zero, u.emit<SubOp>({u.extent(inner.inputs.back(), 0), length})});
    for (Value &sequence : llvm::drop_begin(inner.inputs, states))
      sequence = u.emit<SliceOp>({sequence, zero, length});
  }
  Values results = createOp(u.builder, inner)->getResults();
  if (hasLengths)
    for (Value &sequence : llvm::drop_begin(results, states))
      sequence = u.emit<PadOp>({sequence, padding, {}, zero});
  YieldOp::create(u.builder, outer.location, results);

  outer.graphs["body"] = std::move(region);
  u.set("num_scan_inputs", std::ssize(outer.inputs));
}

void softmaxOverTrailingAxes(Upgrade &u) {
  if (int64_t axis = u.takeInt("axis", 1); axis != -1)
    u.mergeDimensionsFrom(axis);
}

void tileOneAxis(Upgrade &u) {
  Value ones = u.emit<ExpandOp>({u.ints(1), u.shape(u.shape(u.input(0)))});
  Value count = u.flat(u.toInt64(u.input(1))), axis = u.flat(u.toInt64(u.input(2)));
  u.node.inputs = {u.input(0), u.emit<ScatterElementsOp>({ones, axis, count})};
}

struct Rule {
  /// Names between spaces.
  StringLiteral operators;
  /// The first version that no longer needs the rule.
  int before;
  void (*apply)(Upgrade &);
};

constexpr int always = std::numeric_limits<int>::max();

/// An operator's rules run from top to bottom, so the oldest comes first.
constexpr Rule rules[] = {
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", 7, alignSecondInput},
    {"BatchNormalization", 9, batchNormalizationPerElement},
    {"BatchNormalization", 14, batchNormalizationOutputs},
    {"Cast", 6, castToNamedType},
    {"Clip", 11,
     [](Upgrade &u) {
       u.moveToTypedInput("min", 1);
       u.moveToTypedInput("max", 2);
     }},
    {"Concat", 4, [](Upgrade &u) { u.set("axis", u.takeInt("axis", 1)); }},
    {"DFT", 20, [](Upgrade &u) { u.moveToInput("axis", 2); }},
    {"Dropout", 7, [](Upgrade &u) { u.take("is_test"); }},
    {"Dropout", 10, dropoutMaskOfInputType},
    {"Dropout", 12, [](Upgrade &u) { u.moveToInput("ratio", 1); }},
    {"Gemm", 7, [](Upgrade &u) { u.take("broadcast"); }},
    {"GlobalLpPool LpPool", 2, integerExponent},
    {"GridSample", 20,
     [](Upgrade &u) {
       u.respell("mode", "bilinear", "linear");
       u.respell("mode", "bicubic", "cubic");
     }},
    {"GroupNormalization", 21, parametersPerGroup},
    {"GRU", 3, [](Upgrade &u) { u.respell("direction", "foward", "forward"); }},
    {"GRU LSTM RNN", 7, [](Upgrade &u) { u.take("output_sequence"); }},
    {"HammingWindow", 29,
     [](Upgrade &u) {
       u.set("alpha", u.builder.getF32FloatAttr(25.0F / 46));
       u.set("beta", u.builder.getF32FloatAttr(21.0F / 46));
     }},
    {"Hardmax LogSoftmax Softmax", 13, softmaxOverTrailingAxes},
    {"ai.onnx.ml::LabelEncoder", 2, labelEncoderByPosition},
    {"Pad", 2, [](Upgrade &u) { u.moveToInput("paddings", 1); }},
    {"Pad", 11,
     [](Upgrade &u) {
       u.moveToInput("pads", 1);
       u.moveToTypedInput("value", 2);
     }},
    // The slope was one for each channel.
    {"PRelu", 7, [](Upgrade &u) { u.input(1) = u.alignAt(u.input(1), u.input(0), 1); }},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, [](Upgrade &u) { u.moveToInput("axes", 1); }},
    {"ReduceSum Squeeze Unsqueeze", 13, [](Upgrade &u) { u.moveToInput("axes", 1); }},
    {"Reshape", 5, [](Upgrade &u) { u.moveToInput("shape", 1); }},
    {"Resize", 11, asymmetricResize},
    {"Resize", 11, shrinkByCeiling},
    {"Resize", always, dropEmptyInputs},
    {"RoiAlign", 16,
     [](Upgrade &u) { u.set("coordinate_transformation_mode", "output_half_pixel"); }},
    {"Scan", 9, scanOverBatch},
    {"Scatter", always, [](Upgrade &u) { u.become("ScatterElements"); }},
    {"Slice", 10,
     [](Upgrade &u) {
       u.moveToInput("starts", 1);
       u.moveToInput("ends", 2);
       u.moveToInput("axes", 3);
     }},
    {"Split", 2,
     [](Upgrade &u) {
       if (u.input(1))
         u.input(1) = u.toInt64(u.input(1));
     }},
    {"Split", 13, [](Upgrade &u) { u.moveToInput("split", 1); }},
    {"Split", 18,
     [](Upgrade &u) {
       if (!u.input(1))
         u.set("num_outputs", std::ssize(u.node.outputs));
     }},
    {"Tile", 6, tileOneAxis},
    {"TopK", 10, [](Upgrade &u) { u.input(1) = u.ints(u.takeInt("k", 0)); }},
    {"Upsample", 7, upsampleScales},
    {"Upsample", 9, [](Upgrade &u) { u.moveToInput("scales", 1); }},
    {"Upsample", always, asymmetricResize},
};

/// Writes out each default that the newer form no longer has.
void keepOldDefaults(Upgrade &u, const schema::Operator &old) {
  for (const schema::Attribute &attribute : old.attributes) {
    bool same = llvm::any_of(u.node.form->attributes, [&](const schema::Attribute &newer) {
      return newer.name == attribute.name && newer.defaultValue == attribute.defaultValue;
    });
    if (same || u.node.attributes.get(attribute.name))
      continue;
    if (Attribute value = defaultValue(u.builder, attribute))
      u.set(attribute.name, value);
  }
}

} // namespace

SmallVector<Value> createUpgraded(OpBuilder &builder, Node &node) {
  const schema::Operator &old = *node.form;
  Upgrade upgrade{builder, node};
  upgrade.become(old.name);
  // A hint about memory reuse, which most operators of opset 1 took.
  upgrade.take("consumed_inputs");
  keepOldDefaults(upgrade, old);

  std::string name = schema::displayName(old.domain, old.name);
  for (const Rule &rule : rules)
    if (old.version < rule.before && llvm::is_contained(llvm::split(rule.operators, ' '), name))
      rule.apply(upgrade);

  Operation *op = createOp(builder, node);
  if (old.version != node.form->version)
    op->setAttr(versionAttribute, builder.getI64IntegerAttr(old.version));
  Values results = op->getResults();
  for (auto &step : llvm::reverse(upgrade.afterwards))
    step(results);
  return results;
}

} // namespace nicolo::onnx
