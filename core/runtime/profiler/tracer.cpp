#include "runtime/profiler/tracer.hpp"

#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "formats/json_writer.hpp"
#include "runtime/profiler/text_table.hpp"

namespace hr {
namespace {

constexpr int64_t kDefaultEvents = 1'000'000;
constexpr size_t kChunkBytes = 1 << 20;

std::string metadata_event(std::string_view kind, size_t lane, std::string_view name) {
  json::Writer json;
  json.begin_object().member("name", kind).member("ph", "M").member("pid", 1).member("tid", lane);
  return json.key("args").begin_object().member("name", name).end_object().end_object().text();
}

// All of an event but its place and its closing brace.
std::string event_head(const Timeline::Label& label) {
  json::Writer json;
  json.begin_object().member("name", label.name).member("cat", label.category);
  if (!label.detail.empty())
    json.key("args").begin_object().member("step", label.detail).end_object();
  return json.member("ph", "X").member("pid", 1).text();
}

void write_trace(const Timeline& timeline, os::AtomicFile& file) {
  std::string text =
      concat(R"({"displayTimeUnit":"ms","otherData":{"dropped_events":)", timeline.dropped,
             R"(},"traceEvents":[)", "\n", metadata_event("process_name", 0, "Headrace"));
  for (size_t lane = 0; lane < timeline.lanes.size(); ++lane) {
    text += ",\n" + metadata_event("thread_name", lane + 1, timeline.lanes[lane]);
  }
  std::vector<std::string> heads;
  heads.reserve(timeline.labels.size());
  for (const Timeline::Label& label : timeline.labels) heads.push_back(event_head(label));
  for (const auto& [label, lane, start, seconds] : timeline.slices) {
    text += concat(",\n", heads[label], R"(,"tid":)", lane + 1, R"(,"ts":)", fixed(1e6 * start, 3),
                   R"(,"dur":)", fixed(1e6 * seconds, 3), "}");
    if (text.size() < kChunkBytes) continue;
    file.write(text);
    text.clear();
  }
  file.write(text + "\n]}\n");
}

}  // namespace

Tracer::Tracer(std::string_view path, int64_t most_events) : path_(path) {
  if (most_events < 0) fail(Code::value, "max_events must not be negative, but is ", most_events);
  const os::AtomicFile trial(path);
  recording_ = std::make_unique<Recording>(most_events > 0 ? most_events : kDefaultEvents);
}

void Tracer::close() {
  const std::lock_guard lock(mutex_);
  if (recording_ == nullptr) return;
  const Timeline& timeline = recording_->stop();
  os::AtomicFile file(path_);
  write_trace(timeline, file);
  file.commit();
  recording_.reset();
}

}  // namespace hr
