#include "formats/json_reader.hpp"

#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/utf8.hpp"

namespace hr::json {
namespace {

// Walks over JSON text, and refuses what the grammar does.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  // The text of the next value.
  std::string_view value(int depth = 0) {
    const char first = peek();
    const size_t start = at_;
    if (first == '{' || first == '[') {
      if (depth == kDeepest) fail(Code::format, "the JSON is nested more than ", kDeepest, " deep");
      entries([&](std::string_view /*key*/) { value(depth + 1); });
    } else if (first == '"') {
      string(nullptr);
    } else if (!word("true") && !word("false") && !word("null")) {
      number();
    }
    return text_.substr(start, at_ - start);
  }

  // Calls `visit` with the text of each key of an object, or with none in an array. It must then
  // scan the value.
  template <class Visit>
  void entries(Visit visit) {
    const bool keyed = peek() == '{';
    const char closing = keyed ? '}' : ']';
    ++at_;
    if (accept(closing)) return;
    do {
      if (keyed && peek() != '"') reject("a key");
      const std::string_view key = keyed ? value() : "";
      if (keyed && !accept(':')) reject("':'");
      visit(key);
    } while (accept(','));
    if (!accept(closing)) reject(keyed ? "',' or '}'" : "',' or ']'");
  }

  // Appends the characters to `out`, unless it is null.
  void string(std::string* out) {
    for (++at_; !word("\""); ++at_) {
      if (static_cast<unsigned char>(current()) < 0x20) reject("the end of a string");
      if (current() == '\\') {
        const char32_t code_point = escape();
        if (out != nullptr) append_utf8(*out, code_point);
      } else if (out != nullptr) {
        *out += current();
      }
    }
  }

  void finish() {
    peek();
    if (at_ < text_.size()) reject("the end");
  }

 private:
  [[noreturn]] void reject(std::string_view wanted) const {
    fail(Code::format, "the JSON is malformed at byte ", at_, ": expected ", wanted);
  }

  char current() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  char peek() {
    while (current() == ' ' || current() == '\n' || current() == '\r' || current() == '\t') ++at_;
    return current();
  }

  bool word(std::string_view token) {
    const bool found = current() == token[0] && text_.substr(at_).starts_with(token);
    if (found) at_ += token.size();
    return found;
  }

  bool accept(char mark) { return peek() == mark && word({&mark, 1}); }

  void digits() {
    const size_t start = at_;
    while (current() >= '0' && current() <= '9') ++at_;
    if (at_ == start) reject("a value");
  }

  void number() {
    word("-");
    if (!word("0")) digits();
    if (word(".")) digits();
    if (!word("e") && !word("E")) return;
    if (!word("+")) word("-");
    digits();
  }

  // Stops on the escape's last byte.
  char32_t escape() {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    ++at_;
    if (const size_t found = kLetters.find(current()); found != std::string_view::npos) {
      return static_cast<char32_t>(kMeanings[found]);
    }
    char32_t code_point = code_unit();
    if (code_point >= 0xD800 && code_point <= 0xDFFF) {
      const char32_t low = code_point < 0xDC00 && word("\\") ? code_unit() : 0;
      if (low < 0xDC00 || low > 0xDFFF) reject("both halves of a surrogate pair");
      code_point = 0x10000 + ((code_point - 0xD800) << 10) + (low - 0xDC00);
    }
    --at_;
    return code_point;
  }

  char32_t code_unit() {
    if (!word("u")) reject("an escape");
    const std::string_view hex = text_.substr(at_, 4);
    uint16_t unit = 0;
    const char* end = std::from_chars(hex.data(), hex.data() + hex.size(), unit, 16).ptr;
    if (end - hex.data() != 4) reject("four hexadecimal digits");
    at_ += 4;
    return unit;
  }

  std::string_view text_;
  size_t at_ = 0;
};

template <class Number>
Number convert(std::string_view text, std::string_view wanted) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) {
    fail(Code::format, "expected ", wanted, ", not ", quote(text));
  }
  return number;
}

void require_room(int64_t count, int64_t most) {
  if (count == most) fail(Code::format, "a list has more entries than the limit of ", most);
}

}  // namespace

Value Value::parse(std::string_view document) {
  if (!is_utf8(document)) fail(Code::format, "the JSON is not UTF-8");
  Scanner scanner(document);
  const Value value(scanner.value());
  scanner.finish();
  return value;
}

Value::Kind Value::kind() const {
  switch (text_[0]) {
    case 'n': return Kind::null;
    case 't':
    case 'f': return Kind::boolean;
    case '"': return Kind::string;
    case '[': return Kind::array;
    case '{': return Kind::object;
    default: return Kind::number;
  }
}

bool Value::boolean() const {
  require(Kind::boolean);
  return text_ == "true";
}

int64_t Value::integer() const { return convert<int64_t>(text_, "a 64-bit integer"); }

uint64_t Value::unsigned_integer() const {
  return convert<uint64_t>(text_, "an unsigned 64-bit integer");
}

double Value::number() const { return convert<double>(text_, "a number that a float64 holds"); }

std::string Value::string() const {
  require(Kind::string);
  std::string characters;
  Scanner(text_).string(&characters);
  return characters;
}

std::vector<Value> Value::array(int64_t most) const {
  require(Kind::array);
  std::vector<Value> items;
  Scanner scanner(text_);
  scanner.entries([&](std::string_view /*key*/) {
    require_room(std::ssize(items), most);
    items.push_back(Value(scanner.value()));
  });
  return items;
}

Object Value::object(int64_t most) const {
  require(Kind::object);
  Object::Members members;
  Scanner scanner(text_);
  scanner.entries([&](std::string_view key) {
    require_room(std::ssize(members), most);
    const auto [member, added] = members.emplace(Value(key).string(), Value(scanner.value()));
    if (!added) fail(Code::format, "the key ", quote(member->first), " is repeated");
  });
  return Object(std::move(members));
}

void Value::require(Kind wanted) const {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"null", "true or false", "a number", "a string", "an array", "an object"});
  if (kind() == wanted) return;
  fail(Code::format, "expected ", kNames[static_cast<size_t>(wanted)], ", not ", quote(text_));
}

std::optional<Value> Object::find(std::string_view key) const {
  const auto found = members_.find(key);
  return found != members_.end() ? std::optional(found->second) : std::nullopt;
}

Value Object::at(std::string_view key) const {
  if (const std::optional<Value> value = find(key)) return *value;
  fail(Code::format, "the key ", quote(key), " is missing");
}

}  // namespace hr::json
