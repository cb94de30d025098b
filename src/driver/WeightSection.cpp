// Streams the weights to a file, and edits the ELF headers round them.
#include "driver/WeightSection.h"

#include "driver/Descriptor.h"

#include "runtime/WeightDigest.h"
#include "llvm/Object/ELF.h"

using namespace llvm;

namespace nicolo {
namespace {

using Elf = object::ELF64LE;

/// A vector load may overhang the last weight by this much.
constexpr uint64_t readableTail = 64;

/// ELFFile is read-only, and the bytes under it are ours.
template <typename T> T &editable(const T &header) { return const_cast<T &>(header); }

uint64_t paddedSize(const LinkJob &job) {
  return alignTo(job.weightBytes + readableTail, readableTail);
}

const Elf::Shdr &placeholderIn(const object::ELFFile<Elf> &elf) {
  return *find_if(cantFail(elf.sections()), [&](const Elf::Shdr &section) {
    return cantFail(elf.getSectionName(section)) == weightSection;
  });
}

/// Leaves the file's position after the weights and their tail. Each write is one whole huge page,
/// so that the page cache can hold it as one, and prefetches need not walk the page tables.
void writeWeights(const LinkJob &job, uint64_t start, OutputFile &file,
                  rt::WeightDigest *digest = nullptr) {
  constexpr uint64_t hugePage = 2 << 20;
  raw_fd_ostream &os = file.stream();
  os.seek(start);
  os.SetUnbuffered();
  std::string page;
  uint64_t done = 0;
  auto put = [&](const char *bytes, uint64_t end) {
    while (done < end) {
      uint64_t count = std::min(end - done, hugePage - (start + done) % hugePage);
      if (bytes)
        page.append(std::exchange(bytes, bytes + count), count);
      else
        page.append(count, '\0');
      if (done += count; (start + done) % hugePage == 0 || done == paddedSize(job)) {
        os << page;
        if (digest)
          digest->update(page);
        page.clear();
        file.check();
      }
    }
  };
  auto pieces = to_vector(make_pointer_range(job.weights));
  llvm::sort(pieces, [](auto *a, auto *b) { return a->offset < b->offset; });
  for (const WeightPiece *piece : pieces) {
    put(nullptr, piece->offset);
    put(piece->bytes.data(), piece->offset + piece->bytes.size());
    if (piece->written)
      piece->written();
  }
  put(nullptr, paddedSize(job));
}

/// Grows the placeholder to `size` in the headers, moving what follows it. Returns where it starts.
uint64_t resizePlaceholder(std::string &image, uint64_t size) {
  auto elf = cantFail(object::ELFFile<Elf>::create(image));
  auto sections = cantFail(elf.sections());
  const Elf::Shdr &weights = placeholderIn(elf);
  uint64_t start = weights.sh_offset;

  for (const Elf::Phdr &segment : cantFail(elf.program_headers())) {
    assert(segment.p_vaddr <= weights.sh_addr && "the weights must be last in memory");
    if (segment.p_type == ELF::PT_LOAD && segment.p_vaddr == weights.sh_addr) {
      editable(segment).p_filesz = size;
      editable(segment).p_memsz = size;
    }
  }
  editable(weights).sh_size = size;
  for (const Elf::Shdr &section : sections)
    if (section.sh_offset > start)
      editable(section).sh_offset += size;
  editable(elf.getHeader()).e_shoff += size;
  return start;
}

} // namespace

void writeWithWeights(std::string image, const LinkJob &job, OutputFile &file) {
  uint64_t start =
      job.weightFile.empty() ? resizePlaceholder(image, paddedSize(job)) : image.size();
  file.stream() << StringRef(image).take_front(start);
  if (job.weightFile.empty())
    writeWeights(job, start, file);
  file.stream() << StringRef(image).drop_front(start);
}

void writeObjectWithWeights(std::string image, const LinkJob &job, OutputFile &file) {
  uint64_t start = alignTo(image.size(), readableTail);
  if (job.weightFile.empty()) {
    Elf::Shdr &weights = editable(placeholderIn(cantFail(object::ELFFile<Elf>::create(image))));
    weights.sh_offset = start;
    weights.sh_size = paddedSize(job);
    writeWeights(job, start, file);
    file.stream().seek(0);
  }
  file.stream() << image;
}

rt::WeightFileHeader writeWeightFile(const LinkJob &job, OutputFile &file) {
  rt::WeightDigest digest;
  writeWeights(job, rt::WeightFileHeader::weightsOffset, file, &digest);
  auto [low, high] = digest.getValue();
  rt::WeightFileHeader header{.fileBytes = file.stream().tell(), .digest = {low, high}};
  file.stream().seek(0);
  file.stream().write(reinterpret_cast<const char *>(&header), sizeof header);
  file.check();
  return header;
}

} // namespace nicolo
