// Emits the structs of runtime/include/nicolo.h, and the functions that carry the model's name.
#include "driver/Descriptor.h"

#include "core/Types.h"
#include "driver/DeclaredType.h"
#include "driver/Machine.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/Path.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace nicolo {
namespace {

constexpr uint64_t pageSize = 4 << 10;
constexpr uint64_t hugePageSize = 2 << 20;

/// Those that all variants have: "+avx2,-sse4a,+fma" gives "avx2,fma".
std::string enabledFeatures(ArrayRef<CpuVariant> variants) {
  SmallVector<StringRef> names;
  for (StringRef feature : split(variants.front().features, ',')) {
    auto has = [&](const CpuVariant &other) {
      return is_contained(split(other.features, ','), feature);
    };
    if (feature.starts_with('+') && all_of(variants, has))
      names.push_back(feature.drop_front());
  }
  return join(names, ",");
}

class Emitter {
public:
  Emitter(Module &module, StringRef prefix) : module(module), prefix(prefix) {}

  std::vector<std::string> emit(const LinkJob &job, const rt::WeightFileHeader &weightFile) {
    const Signature &signature = job.signature;
    // The types and the order of fields are those of runtime/Abi.h.
    Type *status = b.getInt32Ty();
    Type *size = b.getInt64Ty();
    Function *create = exportFunction("create_context", status, {ptr, ptr, ptr});
    Function *destroy = exportFunction("destroy_context", b.getVoidTy(), {ptr});
    Function *run = exportFunction("run", status, {ptr, ptr, size, ptr, size, ptr, ptr});
    Function *release = exportFunction("release_output", b.getVoidTy(), {ptr});
    Function *trim = exportFunction("trim_context", b.getVoidTy(), {ptr});
    Function *pool = exportFunction("get_pool", b.getVoidTy(), {size, ptr});
    Function *cpu = exportFunction("get_cpu", ptr, {});
    Function *verifyWeights = exportFunction("verify_weights", status, {ptr, ptr});
    Function *peakBytes = exportFunction("get_peak_bytes", size, {ptr});

    SmallVector<Constant *> properties;
    for (const auto &[key, value] : signature.metadata)
      properties.push_back(record({encodeMetadata(key), encodeMetadata(value)}));

    Constant *fields = record({
        b.getInt64(sizeof(nicolo_model)),
        create,
        destroy,
        run,
        release,
        b.getInt64(signature.inputs.size()),
        ports(signature.inputs),
        b.getInt64(signature.outputs.size()),
        ports(signature.outputs),
        b.getInt64(signature.overridable.size()),
        ports(signature.overridable),
        encodeMetadata(signature.producerName),
        encodeMetadata(signature.graphName),
        encodeMetadata(signature.domain),
        encodeMetadata(signature.description),
        encodeMetadata(signature.graphDescription),
        b.getInt64(signature.modelVersion),
        b.getInt64(properties.size()),
        array(properties),
        text(job.triple),
        text(enabledFeatures(job.variants)),
        trim,
        pool,
        cpu,
        verifyWeights,
        peakBytes,
        variants(job.variants),
        b.getInt64(job.variants.size()),
        defaults(job),
        declare("nicolo_rt_observe", b.getVoidTy(), {ptr, ptr}),
        job.weightFile.empty() ? weightPlaceholder(job) : null,
        text(sys::path::filename(job.weightFile)),
        b.getInt64(std::bit_cast<uint64_t>(weightFile.magic)),
        b.getInt64(weightFile.fileBytes),
        b.getInt64(weightFile.digest[0]),
        b.getInt64(weightFile.digest[1]),
    });
    assert(fields->getNumOperands() * sizeof(int64_t) == sizeof(rt::Model));
    GlobalVariable *model = define(fields, GlobalValue::ExternalLinkage, NICOLO_MODEL_SYMBOL);
    if (!job.isStatic())
      exports.emplace_back(NICOLO_MODEL_SYMBOL);

    forward(create, "nicolo_rt_create", {model});
    forward(destroy, "nicolo_rt_destroy");
    forward(run, "nicolo_rt_run");
    forward(release, "nicolo_rt_release_output");
    forward(trim, "nicolo_rt_trim");
    forward(pool, "nicolo_rt_pool");
    forward(cpu, "nicolo_rt_cpu", {model});
    forward(verifyWeights, "nicolo_rt_verify_weights");
    forward(peakBytes, "nicolo_rt_get_peak_bytes");
    b.SetInsertPoint(&exportFunction("describe", ptr, {})->getEntryBlock());
    b.CreateRet(model);

    GlobalVariable *description =
        define(ConstantDataArray::getString(b.getContext(), job.description));
    description->setSection(descriptionSection);
    appendToUsed(module, description);
    return exports;
  }

private:
  Constant *weightPlaceholder(const LinkJob &job) {
    GlobalVariable *weights = define(b.getInt8(0), GlobalValue::InternalLinkage, "nicolo_weights");
    weights->setSection(weightSection);
    weights->setAlignment(
        Align(!job.isStatic() && job.weightBytes >= 2 * hugePageSize ? hugePageSize : pageSize));
    return weights;
  }

  Function *declare(const Twine &name, Type *result, ArrayRef<Type *> parameters) {
    return Function::Create(FunctionType::get(result, parameters, false),
                            GlobalValue::ExternalLinkage, name, module);
  }

  Function *exportFunction(StringRef suffix, Type *result, ArrayRef<Type *> parameters) {
    Function *function = declare(prefix + "_" + suffix, result, parameters);
    BasicBlock::Create(b.getContext(), "", function);
    exports.push_back(function->getName().str());
    return function;
  }

  /// Makes `function` call the runtime with `arguments` and then its own.
  void forward(Function *function, StringRef callee, SmallVector<Value *> arguments = {}) {
    append_range(arguments, make_pointer_range(function->args()));
    auto types = map_to_vector(arguments, [](Value *argument) { return argument->getType(); });
    b.SetInsertPoint(&function->getEntryBlock());
    CallInst *call = b.CreateCall(declare(callee, function->getReturnType(), types), arguments);
    call->setTailCall();
    if (call->getType()->isVoidTy())
      b.CreateRetVoid();
    else
      b.CreateRet(call);
  }

  GlobalVariable *define(Constant *value,
                         GlobalValue::LinkageTypes linkage = GlobalValue::PrivateLinkage,
                         StringRef name = "") {
    return new GlobalVariable(module, value->getType(), true, linkage, value, name);
  }

  Constant *record(ArrayRef<Constant *> fields) {
    return ConstantStruct::getAnon(b.getContext(), fields);
  }

  Constant *array(ArrayRef<Constant *> records) {
    return records.empty() ? null : define(record(records));
  }

  Constant *text(StringRef characters) { return b.CreateGlobalString(characters, "", 0, &module); }

  /// A C string in which each NUL is the overlong form C0 80, as in modified UTF-8.
  Constant *encodeMetadata(StringRef characters) {
    return text(join(split(characters, StringRef("\0", 1)), "\xC0\x80"));
  }

  Constant *type(const nicolo_type &declared) {
    SmallVector<Constant *> dims;
    for (const nicolo_dim &dim : ArrayRef(declared.dims, std::max<int64_t>(declared.rank, 0)))
      dims.push_back(record({b.getInt64(dim.size), dim.name ? text(dim.name) : null}));
    return define(record({b.getInt32(declared.kind), b.getInt32(declared.element_type),
                          b.getInt64(declared.rank), array(dims),
                          declared.inner ? type(*declared.inner) : null}));
  }

  Constant *ports(ArrayRef<Signature::Port> list) {
    return array(map_to_vector(list, [&](const Signature::Port &port) {
      return record({text(port.name), type(DeclaredType(port).get()),
                     b.getInt64(port.initial ? NICOLO_PORT_HAS_DEFAULT : 0)});
    }));
  }

  Constant *variants(ArrayRef<CpuVariant> list) {
    return array(map_to_vector(list, [&](const CpuVariant &variant) {
      return record({declare(variant.main, b.getVoidTy(), {ptr, ptr, ptr}), text(variant.cpu),
                     text(enabledFeatures(variant))});
    }));
  }

  Constant *defaultOf(core::WeightAttr initial, uint64_t offset) {
    core::TensorType type = initial.getType();
    SmallVector<Constant *> shape, strings;
    for (const Dim &extent : type.getShape())
      shape.push_back(b.getInt64(extent.constantTerm()));
    if (type.getElement() == ElementType::String)
      for (int64_t index = 0; index < initial.size(); ++index)
        strings.push_back(
            record({text(initial.getString(index)), b.getInt64(initial.getString(index).size())}));
    return define(
        record({b.getInt32(NICOLO_TENSOR), b.getInt32(int(type.getElement())),
                b.getInt64(shape.size()), array(shape), array(strings), b.getInt64(offset)}));
  }

  Constant *defaults(const LinkJob &job) {
    SmallVector<Constant *> pointers;
    for (auto [position, offset] : job.initialOffsets) {
      pointers.resize(job.signature.inputs.size(), null);
      pointers[position] =
          defaultOf(mlir::cast<core::WeightAttr>(job.signature.inputs[position].initial), offset);
    }
    return array(pointers);
  }

  Module &module;
  StringRef prefix;
  IRBuilder<> b{module.getContext()};
  PointerType *ptr = b.getPtrTy();
  Constant *null = ConstantPointerNull::get(ptr);
  std::vector<std::string> exports;
};

} // namespace

Descriptor emitDescriptor(const LinkJob &job, StringRef prefix,
                          const rt::WeightFileHeader &weightFile) {
  LLVMContext context;
  Module module("descriptor", context);
  std::vector<std::string> exports = Emitter(module, prefix).emit(job, weightFile);
  // For the baseline CPU, since this code runs before the check of the CPU.
  return {BackEnd({job.triple, "", ""}, CodeGenOptLevel::None).emit(module), std::move(exports)};
}

} // namespace nicolo
