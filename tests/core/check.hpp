// A test harness of one page. A test program runs the tests whose names contain its argument, or
// the one that "=NAME" names. "--list" prints the names.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/function_ref.hpp"

namespace hr::test {

bool add_test(const char* name, void (*body)());

// Ends the running test as failed.
[[noreturn]] void report_failure(const char* file, int line, const std::string& message);

void check_fails(const char* file, int line, Code code, std::string_view phrase,
                 FunctionRef<void()> body);

template <class Actual, class Expected>
void check_equal(const char* file, int line, const char* what, const Actual& actual,
                 const Expected& expected) {
  if (!(actual == expected)) {
    report_failure(file, line, concat(what, " is ", actual, ", not ", expected));
  }
}

void check_near(const char* file, int line, const char* what, double actual, double expected,
                double tolerance);

}  // namespace hr::test

#define TEST(name)                                                                   \
  static void name();                                                                \
  [[maybe_unused]] static const bool name##_added = hr::test::add_test(#name, name); \
  static void name()

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : hr::test::report_failure(__FILE__, __LINE__, #__VA_ARGS__))

#define CHECK_EQUAL(actual, ...) \
  hr::test::check_equal(__FILE__, __LINE__, #actual, actual, __VA_ARGS__)

#define CHECK_NEAR(actual, expected, tolerance) \
  hr::test::check_near(__FILE__, __LINE__, #actual, actual, expected, tolerance)

// The statement must throw an Error with this code, whose message contains `phrase`.
#define CHECK_FAILS(code, phrase, ...) \
  hr::test::check_fails(__FILE__, __LINE__, code, phrase, [&] { __VA_ARGS__; })
