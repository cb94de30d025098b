// Localises an object's symbols, adds its weights, and archives it.
#include "driver/Archive.h"

#include "driver/Symbols.h"
#include "driver/TemporaryFolder.h"
#include "driver/WeightSection.h"

#include "llvm/Object/ArchiveWriter.h"

using namespace llvm;

namespace nicolo {

void writeStaticLibrary(StringRef object, ArrayRef<std::string> exports, const LinkJob &job,
                        OutputFile &file) {
  // Through a file, so that the weights are never all in memory.
  TemporaryFolder folder;
  OutputFile member(folder.pathOf("model.o"));
  writeObjectWithWeights(localise(object, exports), job, member);
  member.commit();
  Expected<NewArchiveMember> mapped =
      NewArchiveMember::getFile(folder.pathOf("model.o"), /*Deterministic=*/true);
  if (!mapped)
    throw nicolo::Error("cannot read a temporary file: " + toString(mapped.takeError()));
  mapped->MemberName = "model.o";
  cantFail(writeArchiveToStream(file.stream(), *mapped, SymtabWritingMode::NormalSymtab,
                                object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false));
}

} // namespace nicolo
