// Strict JSON (RFC 8259), read in place: no tree is built, so a large document costs no memory
// beyond the parts that are asked for. Every failure is a Code::format error.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hr::json {

inline constexpr int kDeepest = 32;

class Object;

// A view of one value in the text of a document, which must outlive it.
class Value {
 public:
  enum class Kind : uint8_t { null, boolean, number, string, array, object };

  // Checks the whole document.
  static Value parse(std::string_view document);

  Kind kind() const;

  // Each of these refuses a value of another kind.
  bool boolean() const;
  int64_t integer() const;
  uint64_t unsigned_integer() const;
  double number() const;
  std::string string() const;

  // These also refuse more than `most` entries, and an object's repeated keys.
  std::vector<Value> array(int64_t most) const;
  Object object(int64_t most) const;

 private:
  explicit Value(std::string_view text) : text_(text) {}
  void require(Kind wanted) const;

  std::string_view text_;
};

class Object {
 public:
  using Members = std::map<std::string, Value, std::less<>>;

  explicit Object(Members members) : members_(std::move(members)) {}

  std::optional<Value> find(std::string_view key) const;
  Value at(std::string_view key) const;

  // In the order of the keys.
  auto begin() const { return members_.begin(); }
  auto end() const { return members_.end(); }

 private:
  Members members_;
};

}  // namespace hr::json
