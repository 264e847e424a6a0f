#include "formats/event_log.hpp"

#include <bit>
#include <chrono>
#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/locks.hpp"
#include "base/utf8.hpp"
#include "formats/protobuf_writer.hpp"

namespace hr {
namespace {

// The fields of the messages Event, Summary and Summary.Value.
constexpr int kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5;
constexpr int kValue = 1;
constexpr int kTag = 1, kSimpleValue = 2;

// CRC-32C, rotated and offset as the format asks. Records are too short to need a table.
uint32_t masked_crc(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78U;
  }
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

template <class Unsigned>
std::string little_endian(Unsigned number) {
  std::string bytes;
  for (size_t index = 0; index < sizeof number; ++index) {
    bytes += static_cast<char>(number >> 8 * index);
  }
  return bytes;
}

// The length and then the event, each followed by its checksum.
std::string record_of(const protobuf::Writer& event) {
  const auto checked = [](const std::string& bytes) {
    return bytes + little_endian(masked_crc(bytes));
  };
  return checked(little_endian<uint64_t>(event.size())) + checked(event.bytes());
}

std::chrono::nanoseconds since_1970() {
  return std::chrono::system_clock::now().time_since_epoch();
}

protobuf::Writer new_event() {
  protobuf::Writer event;
  event.float64(kWallTime, std::chrono::duration<double>(since_1970()).count());
  return event;
}

// TensorBoard reads a folder's files in the order of their names. Nanoseconds tell processes apart.
const std::string& file_name() {
  static const auto* name =
      new std::string(concat("events.out.tfevents.", since_1970().count(), ".headrace"));
  return *name;
}

bool has_records(const std::string& path) {
  try {
    return os::File(path).size() > 0;
  } catch (const Error&) {
    return false;  // If it cannot be written either, that will say why.
  }
}

}  // namespace

std::vector<Scalar> tagged(std::string_view prefix, std::span<const std::string> names,
                           std::span<const double> values) {
  std::vector<Scalar> scalars;
  scalars.reserve(names.size());
  for (size_t index = 0; index < names.size(); ++index) {
    scalars.push_back({concat(prefix, names[index]), values[index]});
  }
  return scalars;
}

void log_scalars(std::string_view folder, int64_t step, std::span<const Scalar> scalars) {
  if (folder.empty()) fail(Code::value, "log_dir must not be empty");
  protobuf::Writer summary;
  for (const auto& [tag, value] : scalars) {
    if (tag.empty() || !is_utf8(tag)) fail(Code::value, "a tag must be UTF-8 text, and not empty");
    summary.message(kValue, protobuf::Writer().text(kTag, tag).float32(kSimpleValue,
                                                                       static_cast<float>(value)));
  }

  static ForkSafeMutex mutex;
  const std::lock_guard lock(mutex);
  const std::string path = concat(folder, "/", file_name());
  std::string records;
  if (!has_records(path)) {
    os::make_folders(folder);
    records = record_of(new_event().text(kFileVersion, "brain.Event:2"));
  }
  if (!scalars.empty()) {
    records += record_of(new_event().integer(kStep, step).message(kSummary, summary));
  }
  os::LogFile(path).append(records);
}

}  // namespace hr
