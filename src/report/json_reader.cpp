#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/report/fingerprint.h"
#include "src/report/formats.h"
#include "src/report/names.h"

namespace cuvet {
namespace {

using Json = nlohmann::json;

// One object of the document, with its JSON pointer for messages. A field that is absent or null keeps its default.
class Object {
 public:
  Object(const Json& json, std::string path) : json_(json), path_(std::move(path)) {
    if (!json.is_object()) throw std::runtime_error(fmt::format("{} is not an object", path_));
  }

  template <typename Value>
  void optional(const char* key, Value& value) const {
    const auto field = json_.find(key);
    if (field != json_.end() && !field->is_null()) decode(*field, path_ + '/' + key, value);
  }

  template <typename Value>
  void required(const char* key, Value& value) const {
    const auto field = json_.find(key);
    if (field == json_.end()) throw std::runtime_error(fmt::format("{}/{} is missing", path_, key));
    decode(*field, path_ + '/' + key, value);
  }

 private:
  static void expect(bool holds, const std::string& path, std::string_view what) {
    if (!holds) throw std::runtime_error(fmt::format("{} is not {}", path, what));
  }

  template <typename Value>
  static void decode(const Json& json, const std::string& path, Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      expect(json.is_string(), path, "a string");
      value = json.get_ref<const std::string&>();
    } else if constexpr (std::is_same_v<Value, bool>) {
      expect(json.is_boolean(), path, "true or false");
      value = json.get<bool>();
    } else if constexpr (std::is_integral_v<Value>) {
      expect(json.is_number_unsigned() ? std::in_range<Value>(json.get<std::uint64_t>())
                                       : json.is_number_integer() && std::in_range<Value>(json.get<std::int64_t>()),
             path, "a whole number in range");
      value = json.get<Value>();
    } else if constexpr (std::is_enum_v<Value>) {
      const auto names = names_of(value);
      const auto name = std::find(names.begin(), names.end(), json.is_string() ? json.get<std::string>() : "");
      if (name == names.end()) expect(false, path, fmt::format("one of {}", fmt::join(names, ", ")));
      value = static_cast<Value>(name - names.begin());
    } else if constexpr (requires { value.has_value(); }) {
      decode(json, path, value.emplace());
    } else if constexpr (requires { value.end(); }) {
      expect(json.is_array(), path, "an array");
      for (std::size_t i = 0; i < json.size(); ++i) {
        typename Value::value_type item{};
        decode(json[i], path + '/' + std::to_string(i), item);
        value.insert(value.end(), std::move(item));
      }
    } else {
      read(Object(json, path), value);
    }
  }

  const Json& json_;
  std::string path_;
};

struct NamedKernel : UncheckedKernel {
  std::string name;
};

struct KernelNames {
  Coverage& coverage;
};

struct NumberedLine {
  std::uint32_t line = 0;
  std::string text;
};

struct FileExcerpt {
  std::string file;
  std::vector<NumberedLine> lines;
};

struct Timeline {
  Report& report;
};

void read(const Object& json, Location& place) {
  json.optional("file", place.file);
  json.optional("line", place.line);
  json.optional("function", place.function);
  json.optional("object", place.object);
  json.optional("owner", place.owner);
}

void read(const Object& json, RelatedPlace& related) {
  json.required("label", related.label);
  json.optional("location", related.location);
}

void read(const Object& json, BufferPicture::Range& range) {
  json.required("kind", range.kind);
  json.required("begin", range.begin);
  json.required("end", range.end);
}

void read(const Object& json, BufferPicture& buffer) {
  json.optional("name", buffer.name);
  json.optional("element_size", buffer.element_size);
  json.required("ranges", buffer.ranges);
}

void read(const Object& json, CrossingPicture& crossing) {
  json.required("followed_on_host", crossing.followed_on_host);
  json.optional("pointer", crossing.pointer);
  json.optional("target", crossing.target);
}

void read(const Object& json, Suppressed& excuse) {
  json.required("by", excuse.by);
  json.optional("reason", excuse.reason);
}

void read(const Object& json, ReportedFinding& finding) {
  json.required("rule", finding.rule);
  json.required("severity", finding.severity);
  json.required("message", finding.message);
  json.optional("notes", finding.notes);
  json.optional("fix", finding.fix);
  json.optional("count", finding.count);
  json.optional("location", finding.location);
  json.optional("related", finding.related);
  json.optional("stack", finding.stack);
  json.optional("fingerprint", finding.fingerprint);
  json.optional("in_baseline", finding.in_baseline);
  json.optional("commands", finding.commands);
  json.optional("ranks", finding.ranks);
  json.optional("time_ns", finding.time_ns);
  json.optional("buffer", finding.buffer);
  json.optional("crossing", finding.crossing);
  json.optional("suppression", finding.suppressed);
}

void read(const Object& json, NamedKernel& kernel) {
  json.required("name", kernel.name);
  json.optional("reason", kernel.reason);
  json.optional("remedy", kernel.remedy);
}

void read(const Object& json, KernelNames& names) {
  json.optional("checked", names.coverage.checked);
  json.optional("library", names.coverage.library);
  json.optional("filtered", names.coverage.filtered);
}

void read(const Object& json, Coverage& coverage) {
  std::vector<NamedKernel> unchecked;
  KernelNames names{coverage};
  json.required("kernels_checked", coverage.kernels_checked);
  json.required("kernels_unchecked", unchecked);
  json.required("gaps", coverage.gaps);
  json.optional("failed", coverage.failed);
  json.optional("cuda_calls", coverage.cuda_calls);
  json.optional("dropped_accesses", coverage.dropped_accesses);
  json.optional("kernel_names", names);
  for (const auto& kernel : unchecked) coverage.unchecked[kernel.name] = {kernel.reason, kernel.remedy};
}

void read(const Object& json, ProgramEnd& program) {
  json.optional("exit_code", program.exit_code);
  json.optional("signal", program.signal);
  json.optional("timed_out", program.timed_out);
  json.optional("stopped", program.stopped);
  json.optional("running_kernels", program.running_kernels);
}

void read(const Object& json, NumberedLine& line) {
  json.required("line", line.line);
  json.required("text", line.text);
}

void read(const Object& json, FileExcerpt& excerpt) {
  json.required("file", excerpt.file);
  json.required("lines", excerpt.lines);
}

void read(const Object& json, TimelineEntry& entry) {
  json.required("kind", entry.kind);
  json.optional("name", entry.name);
  json.optional("process", entry.process);
  json.optional("stream", entry.stream);
  json.required("start_ns", entry.start_ns);
  json.required("end_ns", entry.end_ns);
  json.optional("bytes", entry.bytes);
}

void read(const Object& json, Timeline& timeline) {
  json.required("entries", timeline.report.timeline);
  json.optional("omitted", timeline.report.timeline_omitted);
}

void read(const Object& json, Report& report) {
  std::vector<FileExcerpt> excerpts;
  Timeline timeline{report};
  json.required("command", report.command);
  json.optional("root", report.root);
  json.optional("ranks", report.ranks);
  json.required("device", report.device);
  json.optional("device_name", report.device_name);
  json.optional("device_was_chosen", report.device_was_chosen);
  json.required("program", report.program);
  json.required("coverage", report.coverage);
  json.required("findings", report.findings);
  json.optional("suppressed", report.findings);
  json.optional("unused_suppressions", report.unused_suppressions);
  json.optional("excerpts", excerpts);
  json.optional("timeline", timeline);
  for (const auto& excerpt : excerpts) {
    for (const auto& line : excerpt.lines) report.excerpts[excerpt.file][line.line] = line.text;
  }
  for (auto& finding : report.findings) {
    if (finding.fingerprint.empty()) finding.fingerprint = fingerprint_of(finding, report.excerpts);
    if (finding.commands.empty()) finding.commands = {report.command};
  }
}

Json parse(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw std::system_error(errno, std::generic_category());
  if (std::filesystem::is_directory(file)) throw std::system_error(EISDIR, std::generic_category());
  try {
    return Json::parse(stream);
  } catch (const Json::parse_error& error) {
    if (!stream.eof()) throw std::runtime_error(fmt::format("not valid JSON, at byte {}", error.byte));
    throw std::runtime_error(error.byte <= 1 ? "the file is empty" : "the JSON is truncated");
  }
}

void check_format(const Json& json) {
  if (!json.is_object() || !json.contains("format") || !json["format"].is_number_unsigned() || json["format"] == 0) {
    throw std::runtime_error("not a cuvet report: it has no \"format\" that is a whole number");
  }
  if (const auto format = json["format"].get<std::uint64_t>(); format != kReportFormat) {
    throw std::runtime_error(fmt::format("report format {} is newer than format {}, which this cuvet reads; upgrade",
                                         format, kReportFormat));
  }
}

}  // namespace

Report read_json(const std::filesystem::path& file) {
  try {
    const Json json = parse(file);
    check_format(json);
    Report report;
    read(Object(json, ""), report);
    return report;
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", file.string(), error.what()));
  }
}

}  // namespace cuvet
