#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "base/utf8.hpp"
#include "check.hpp"
#include "formats/json_reader.hpp"
#include "formats/json_writer.hpp"

namespace hr {
namespace {

using namespace std::string_literals;

TEST(json_is_read_with_blanks_escapes_and_extreme_numbers) {
  const json::Object object =
      json::Value::parse(R"( { "a" : [ -9223372036854775808 , 18446744073709551615, -1.5E+2 ] ,
          "\u00e9\/" : "\"\\\b\f\n\r\t\u0000\u20AC\ud83d\ude00", "c" : [ true, null, { } ] } )")
          .object(3);
  const std::vector<json::Value> numbers = object.at("a").array(3);
  CHECK_EQUAL(numbers[0].integer(), std::numeric_limits<int64_t>::min());
  CHECK_EQUAL(numbers[1].unsigned_integer(), std::numeric_limits<uint64_t>::max());
  CHECK_EQUAL(numbers[2].number(), -150.0);
  CHECK_FAILS(Code::format, "64-bit integer", numbers[1].integer());
  CHECK_FAILS(Code::format, "64-bit integer", numbers[2].integer());
  CHECK(object.at("\xC3\xA9/").string() == "\"\\\b\f\n\r\t\0\xE2\x82\xAC\xF0\x9F\x98\x80"s);
  CHECK(object.at("c").array(3)[1].kind() == json::Value::Kind::null);
  CHECK_FAILS(Code::format, "limit of 2", object.at("c").array(2));
  CHECK_FAILS(Code::format, "expected a string", object.at("c").string());
  CHECK_FAILS(Code::format, "'d' is missing", object.at("d"));
}

TEST(json_outside_the_grammar_is_refused) {
  for (const char* text : {"",
                           "[",
                           "[1,]",
                           "[1 2]",
                           "[1}",
                           "{1:2}",
                           R"({"a"})",
                           R"({"a":1,})",
                           "01",
                           "1.",
                           ".5",
                           "+1",
                           "-",
                           "1e",
                           "NaN",
                           "tru",
                           "1 1",
                           "\"",
                           "\"\\",
                           "\"\n\"",
                           R"("\x")",
                           R"("\u12")",
                           R"("\u-123")",
                           R"("\ud800")",
                           R"("\udc00\udc00")",
                           R"("\ud800\u0041")"}) {
    CHECK_FAILS(Code::format, "malformed", json::Value::parse(text));
  }
}

TEST(json_may_nest_to_its_limit_and_no_further) {
  const std::string deepest = std::string(json::kDeepest, '[') + std::string(json::kDeepest, ']');
  CHECK(json::Value::parse(deepest).kind() == json::Value::Kind::array);
  CHECK_FAILS(Code::format, "nested", json::Value::parse("[" + deepest + "]"));
}

TEST(json_is_written_with_commas_and_escapes) {
  json::Writer writer;
  writer.begin_object().member("{", "[").member("a:", "\"\\\n\xFF").member("yes", true);
  writer.key("list").begin_array().value(0.1).value(std::nan("")).begin_object().end_object();
  writer.array(std::array{1, -2}).end_array().end_object();
  CHECK_EQUAL(writer.text(), R"({"{":"[","a:":"\"\\\u000a)"
                             "\xEF\xBF\xBD"
                             R"(","yes":true,"list":[0.1,null,{},[1,-2]]})");
}

TEST(utf8_is_exactly_the_shortest_forms_of_characters) {
  for (const char32_t code_point : {0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0x10000, 0x10FFFF}) {
    std::string text;
    append_utf8(text, code_point);
    CHECK(is_utf8(text) && as_utf8(text) == text);
  }
  for (const char* text : {"\x80", "\xC1\xBF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF",
                           "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xE2\x82", "\xC3("}) {
    CHECK(!is_utf8(text) && is_utf8(as_utf8(text)));
  }
}

}  // namespace
}  // namespace hr
