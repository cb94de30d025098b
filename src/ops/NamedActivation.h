// Activation functions that an attribute names, as in recurrent layers and fused products.
#pragma once

#include "ops/Builder.h"

namespace nicolo {

class NamedActivation {
public:
  /// Takes the parameters that the function has from the front of the lists. Those that are missing
  /// keep their defaults. The case of the name does not matter.
  NamedActivation(llvm::StringRef name, llvm::ArrayRef<float> &alphas,
                  llvm::ArrayRef<float> &betas);

  Tensor operator()(Builder &b, const Tensor &x) const { return function(b, x, given); }

  struct Parameters {
    std::optional<float> alpha, beta;
  };
  using Function = Tensor (*)(Builder &, const Tensor &, const Parameters &);

private:
  Function function;
  Parameters given;
};

} // namespace nicolo
