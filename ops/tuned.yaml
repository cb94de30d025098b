# The operators that have a faster kernel than their plain one. Other types fall through.

- op: Conv
  types: [float, float16, bfloat16]
  kernels: [{kernel_name: tunedConv}]

- op: ConvInteger
  kernels: [{kernel_name: tunedConvInteger}]

# MatMulInteger is a MatMul of int32, which is fast where both operands come from 8 bits.
- op: MatMul
  types: [float, float16, bfloat16, double, int32]
  kernels: [{kernel_name: tunedMatMul}]

- op: MaxPool
  types: [float]
  kernels: [{kernel_name: tunedMaxPool}]

- op: com.microsoft::MatMulNBits
  kernels: [{kernel_name: tunedMatMulNBits}]

- op: ai.onnx.ml::TreeEnsemble
  kernels: [{kernel_name: tunedTreeEnsemble}]

- op: ai.onnx.ml::TreeEnsembleClassifier
  kernels: [{kernel_name: tunedTreeEnsembleClassifier}]

- op: ai.onnx.ml::TreeEnsembleRegressor
  kernels: [{kernel_name: tunedTreeEnsembleRegressor}]
