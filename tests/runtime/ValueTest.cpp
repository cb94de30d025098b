// Values on their way into and out of a run, and the sequence kernels.
#include "HandModel.h"

#include <numeric>
#include <utility>

namespace nicolo::rt {

using Irregular = void(Context *, const char *, Value *const *, int64_t, Value **);
extern "C" Irregular nicolo_kernel_sequence_construct, nicolo_kernel_sequence_insert,
    nicolo_kernel_sequence_at, nicolo_kernel_sequence_erase, nicolo_kernel_sequence_length,
    nicolo_kernel_sequence_stack;

namespace {

using Numbers = std::vector<int64_t>;

Value *call(Context *context, Irregular *kernel, std::initializer_list<Value *> inputs) {
  Value *output = nullptr;
  kernel(context, "node 'n': ", inputs.begin(), std::ssize(inputs), &output);
  return output;
}

Numbers firstOfEach(const nicolo_value &sequence) {
  Numbers numbers;
  for (int64_t i = 0; i < sequence.shape[0]; ++i)
    numbers.push_back(integersOf(itemOf(sequence, i))[0]);
  return numbers;
}

TEST(Inputs, MustFitTheDeclaredType) {
  const nicolo_dim dims[] = {{-1, "batch"}, {-1, nullptr}, {2, nullptr}};
  nicolo_type type{NICOLO_TENSOR, NICOLO_INT64, 3, dims, nullptr};
  HandModel model({{"ids", &type, 0}}, 1, identity);
  int64_t data[4] = {};
  auto refusal = [&](int32_t element, Numbers shape, void *at) {
    nicolo_value value{NICOLO_TENSOR, element, std::ssize(shape), shape.data(), at};
    return model.refusal({value}, NICOLO_INVALID_ARGUMENT);
  };
  std::string expected = "input 'ids': expected int64[batch,?,2], got ";
  EXPECT_EQ(refusal(NICOLO_INT32, {1, 1, 2}, data), expected + "int32[1,1,2]");
  EXPECT_EQ(refusal(NICOLO_INT64, {2}, data), expected + "int64[2]");
  EXPECT_EQ(refusal(NICOLO_INT64, {1, 1, 3}, data), expected + "int64[1,1,3]");
  EXPECT_EQ(refusal(99, {1, 1, 2}, data), expected + "unknown[1,1,2]");
  EXPECT_EQ(model.refusal({{}}, NICOLO_INVALID_ARGUMENT), expected + "no value");
  EXPECT_EQ(refusal(NICOLO_INT64, {-1, -1, 2}, data),
            "input 'ids': int64[-1,-1,2] is not a possible shape");
  EXPECT_EQ(refusal(NICOLO_INT64, {1, 1, 2}, nullptr), "input 'ids': the data is null");
  EXPECT_EQ(refusal(NICOLO_INT64, {1, 1, 2}, reinterpret_cast<char *>(data) + 1),
            "input 'ids': the data is not aligned for its element type");
}

TEST(Inputs, MayBeLeftOutIfOptional) {
  nicolo_type optional{NICOLO_OPTIONAL, 0, -1, nullptr, &anyTensor};
  HandModel model({{"a", &optional, 0}}, 1, identity);
  auto outputs = model.run({nicolo_value{}});
  EXPECT_EQ(outputs[0]->kind, NICOLO_OPTIONAL);
  EXPECT_EQ(outputs[0]->shape[0], 0);
}

TEST(Outputs, AreCopiedOnlyIfShared) {
  HandModel model(
      {{"x", &anyTensor, 0}}, 5, [](Context *context, Value *const *inputs, Value **outputs) {
        outputs[0] = retain(inputs[0]);
        outputs[1] = scalar(context, 7);
        outputs[2] = retain(outputs[1]);
        Value *owner = scalar(context, 8);
        const int64_t shape[] = {1, 1};
        outputs[3] = nicolo_rt_view(context, owner, owner->data, NICOLO_INT64, 2, shape);
        outputs[4] = scalar(context, intptr_t(owner->data));
        nicolo_rt_release(context, owner);
      });
  Integers x{{1, 2, 3}};
  auto outputs = model.run({x.value});
  EXPECT_NE(outputs[0]->data, x.value.data);
  EXPECT_EQ(integersOf(*outputs[0]), x.elements);
  EXPECT_NE(outputs[1]->data, outputs[2]->data);
  EXPECT_EQ(integersOf(*outputs[1]), integersOf(*outputs[2]));
  EXPECT_EQ(integersOf(*outputs[3]), Numbers{8});
  EXPECT_EQ(intptr_t(outputs[3]->data), integersOf(*outputs[4])[0]);
}

TEST(Outputs, HoldTheirOwnStringsInsideMaps) {
  nicolo_type map{NICOLO_MAP, NICOLO_STRING, -1, nullptr, &anyTensor};
  nicolo_type maps{NICOLO_SEQUENCE, 0, -1, nullptr, &map};
  HandModel model({{"x", &maps, 0}}, 1, identity);
  std::string text("a\0b!", 4);
  Strings keys{{{text.data(), 3}, {nullptr, 0}}};
  Integers values{{4, 5}};
  List<NICOLO_MAP> entry{{&keys.value, &values.value}};
  List<NICOLO_SEQUENCE> input{{&entry.value}};
  auto outputs = model.run({input.value});
  text = "gone";

  const nicolo_value &result = itemOf(*outputs[0], 0);
  const auto *strings = static_cast<const nicolo_string *>(itemOf(result, 0).data);
  EXPECT_EQ(std::string(strings[0].data, strings[0].size + 1), std::string("a\0b\0", 4));
  EXPECT_STREQ(strings[1].data, "");
  EXPECT_EQ(integersOf(itemOf(result, 1)), values.elements);

  values.length = 1;
  EXPECT_EQ(model.refusal({input.value}, NICOLO_INVALID_ARGUMENT),
            "input 'x': element 0: a map needs as many values as keys");
}

TEST(Sequences, AppendingTwiceToOneKeepsThemApart) {
  HandModel model({}, 3, [](Context *context, Value *const *, Value **outputs) {
    Value *empty = call(context, nicolo_kernel_sequence_construct, {});
    outputs[0] = call(context, nicolo_kernel_sequence_insert, {empty, scalar(context, 1)});
    outputs[1] = call(context, nicolo_kernel_sequence_insert, {outputs[0], scalar(context, 2)});
    outputs[2] = call(context, nicolo_kernel_sequence_insert, {outputs[0], scalar(context, 3)});
  });
  auto outputs = model.run({});
  EXPECT_EQ(firstOfEach(*outputs[0]), Numbers{1});
  EXPECT_EQ(firstOfEach(*outputs[1]), (Numbers{1, 2}));
  EXPECT_EQ(firstOfEach(*outputs[2]), (Numbers{1, 3}));
}

TEST(Sequences, PositionsCountFromEitherEnd) {
  HandModel model({{"s", &anySequence, 0}, {"at", &anyTensor, 0}}, 5,
                  [](Context *context, Value *const *in, Value **outputs) {
                    outputs[0] = call(context, nicolo_kernel_sequence_insert,
                                      {in[0], scalar(context, 9), in[1]});
                    outputs[1] = call(context, nicolo_kernel_sequence_at, {in[0], in[1]});
                    outputs[2] = call(context, nicolo_kernel_sequence_erase, {in[0], in[1]});
                    outputs[3] = call(context, nicolo_kernel_sequence_erase, {in[0]});
                    outputs[4] = call(context, nicolo_kernel_sequence_length, {in[0]});
                  });
  Integers a{{1}}, b{{2}}, c{{3}};
  List<NICOLO_SEQUENCE> sequence{{&a.value, &b.value, &c.value}};
  for (int64_t at : {1, -2}) {
    auto outputs = model.run({sequence.value, Integers{{at}}.value});
    EXPECT_EQ(firstOfEach(*outputs[0]), (Numbers{1, 9, 2, 3}));
    EXPECT_EQ(integersOf(*outputs[1]), Numbers{2});
    EXPECT_EQ(firstOfEach(*outputs[2]), (Numbers{1, 3}));
    EXPECT_EQ(firstOfEach(*outputs[3]), (Numbers{1, 2}));
    EXPECT_EQ(integersOf(*outputs[4]), Numbers{3});
  }
  for (int64_t at : {3, -4})
    EXPECT_EQ(model.refusal({sequence.value, Integers{{at}}.value}, NICOLO_CHECK_FAILED),
              "node 'n': position " + std::to_string(at) + " is outside a sequence of length 3");
}

TEST(Sequences, StackWhatALoopAppends) {
  HandModel model(
      {{"s", &anySequence, 0}, {"n", &anyTensor, 0}}, 1,
      [](Context *context, Value *const *inputs, Value **outputs) {
        Value *sequence = retain(inputs[0]);
        for (int64_t i = 0; i < first(inputs[1]); ++i) {
          Value *item = scalar(context, i);
          Value *longer = call(context, nicolo_kernel_sequence_insert, {sequence, item});
          nicolo_rt_release(context, item);
          nicolo_rt_release(context, std::exchange(sequence, longer));
        }
        outputs[0] = call(context, nicolo_kernel_sequence_stack, {sequence, scalar(context, -1)});
      });
  List<NICOLO_SEQUENCE> empty;
  EXPECT_EQ(integersOf(*model.run({empty.value, Integers{{0}}.value})[0]), Numbers{-1});
  Numbers expected(100000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(integersOf(*model.run({empty.value, Integers{{100000}}.value})[0]), expected);

  Integers pair{{1, 2}};
  List<NICOLO_SEQUENCE> other{{&pair.value}};
  EXPECT_EQ(model.refusal({other.value, Integers{{1}}.value}, NICOLO_CHECK_FAILED),
            "node 'n': cannot stack int64[2] with int64[]");
}

} // namespace
} // namespace nicolo::rt
