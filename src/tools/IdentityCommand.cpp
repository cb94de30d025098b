// `nicolo identity`: prints all that a library depends on besides its model and options.
#include "driver/Machine.h"
#include "tools/Commands.h"

#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"

namespace nicolo {

void IdentityCommand::execute() const {
  blaming("nicolo", [&] {
    std::vector<MachineSpec> machines = resolveMachines(target, cpu);
    auto self = llvm::object::ObjectFile::createObjectFile(
        llvm::sys::fs::getMainExecutable("nicolo", nullptr));
    if (!self)
      throw Error("cannot read the compiler's own file: " + llvm::toString(self.takeError()));
    llvm::outs() << "version: " NICOLO_VERSION
                 << "\nbuild: " << llvm::toHex(llvm::object::getBuildID(self->getBinary()), true)
                 << "\ntarget: " << machines.front().triple << "\n";
    for (const MachineSpec &machine : machines)
      llvm::outs() << "cpu: " << machine.cpu << "\nfeatures: " << machine.features << "\n";
  });
}

} // namespace nicolo
