// make_seeds FOLDER PROGRAM: runs the program, and adds its events, images and PTX to the seeds of each fuzzer.

#include <cstdio>
#include <filesystem>

#include "interposer/channel/wire.h"
#include "ptx/fatbin.h"
#include "tests/fuzz/event_stream.h"
#include "tests/support/support.h"

namespace {

using namespace cuvet;

std::string_view as_text(const Bytes& bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

void add_seed(const std::filesystem::path& folder, std::string_view seed) {
  test::write_file(folder / std::to_string(std::hash<std::string_view>()(seed)), seed);
}

void add_seeds(const std::filesystem::path& folder, const std::string& program) {
  const test::Records records = test::record_run({program});
  add_seed(folder / "events", as_text(wire::encode(records)));
  for (const Bytes& record : records) {
    Event event;
    if (!wire::decode(record, event) || !std::holds_alternative<ModuleSeen>(event)) continue;
    for (const Bytes& image : std::get<ModuleSeen>(event).images) {
      add_seed(folder / "image", as_text(image));
      for (const ptx::Entry& entry : ptx::entries(as_text(image))) {
        if (entry.kind == ptx::Entry::Kind::Ptx) add_seed(folder / "ptx", entry.contents());
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: make_seeds FOLDER PROGRAM");
  add_seeds(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
