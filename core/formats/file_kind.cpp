#include "formats/file_kind.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/utf8.hpp"

namespace hr {
namespace {

using namespace std::string_view_literals;

struct Impostor {
  std::string_view start;
  std::string_view description;
};

constexpr std::string_view kPickle =
    "a pickle, which is never opened because it can run code; save the weights as safetensors, or "
    "export the model to ONNX";

// What people mistake for models, as it starts after any byte order mark and blanks.
constexpr auto kImpostors = std::to_array<Impostor>({
    {"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {"<", "a web page, as from a failed download"},
    {"{", "JSON text"},
    {"PK\3\4",
     "a zip archive, as torch.save writes around a pickle; save the weights as safetensors, or "
     "export the model to ONNX"},
    {"\x80\2", kPickle},
    {"\x80\3", kPickle},
    {"\x80\4", kPickle},
    {"\x80\5", kPickle},
    {"\x1F\x8B", "compressed with gzip; unpack it"},
    {"\x93NUMPY", "a .npy file"},
    {"\x89HDF", "an HDF5 file, as Keras writes; export the model to ONNX"},
    {"GGUF", "a GGUF file"},
    {"\0\0\0\0\0\0\0\0\0"sv, "full of zeros at its start, as from an unfinished download"},
});

constexpr size_t kHeaderLengthBytes = 8;

// A length and a brace. No other format has four zeros before one.
bool is_safetensors(std::string_view start) {
  return start.size() > kHeaderLengthBytes && start.substr(4).starts_with("\0\0\0\0{"sv);
}

// Fields are written in order, so ModelProto starts with its IR version, or failing that with its
// producer or its graph.
bool is_protobuf(std::string_view start) { return start.find_first_of("\x08\x12\x3A") == 0; }

const Impostor* find_impostor(std::string_view start) {
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  const auto* found = std::ranges::find_if(
      kImpostors, [&](const Impostor& impostor) { return start.starts_with(impostor.start); });
  return found != kImpostors.end() ? found : nullptr;
}

}  // namespace

FileKind identify(const os::File& file) {
  constexpr int64_t kEnough = 256;
  std::string start(std::min(file.size(), kEnough), '\0');
  file.read(0, std::ssize(start), start.data());
  if (is_safetensors(start)) return FileKind::safetensors;
  if (start.empty()) fail(Code::format, file.path(), ": the file is empty");
  if (start.size() <= kHeaderLengthBytes) {
    fail(Code::format, file.path(), ": the file is truncated: it ends after byte ", start.size());
  }
  if (is_protobuf(start)) return FileKind::onnx;
  if (const Impostor* impostor = find_impostor(start)) {
    fail(Code::format, file.path(), ": this is no safetensors or ONNX file: it is ",
         impostor->description);
  }
  fail(Code::format, file.path(),
       ": this is no safetensors or ONNX file, or it is corrupt: ", "it starts with ",
       quote(as_utf8(start.substr(0, 24))));
}

}  // namespace hr
