# The ways to supply a kernel. Paths are relative to this file.

# A new operator in C, whose output shape follows from its input's.
- func: com.example::RepeatLast(Tensor x, int times=2) -> Tensor
  types: [float]
  shapes:
    - x[:-1], x[-1] * times
  kernels:
    - kernel_name: repeat_last
      object: kernels.o

# A new operator in C that allocates its output, a vector whose length depends on the data.
- func: com.example::Above(Tensor x, float threshold) -> Tensor
  types: [float]
  shapes: ["?"]
  kernels:
    - kernel_name: above
      object: kernels.o

# C in place of a built-in kernel, for one type. Other types keep the built-in Tanh.
- op: Tanh
  types: [float]
  kernels:
    - kernel_name: rough_tanh
      object: kernels.o

# A new operator as an ONNX function, with no C.
- func: com.example::ScaledSquare(Tensor x, float scale=1.0) -> Tensor
  kernels:
    - kernel_name: ScaledSquare
      onnx: functions.onnxtxt
