#include "check.hpp"

#include <cmath>
#include <cstdio>
#include <exception>
#include <vector>

namespace hr::test {
namespace {

struct Test {
  const char* name;
  void (*body)();
};

std::vector<Test>& tests() {
  static std::vector<Test> all;
  return all;
}

}  // namespace

bool add_test(const char* name, void (*body)()) {
  tests().push_back({name, body});
  return true;
}

void report_failure(const char* file, int line, const std::string& message) {
  throw std::logic_error(concat(file, ":", line, ": ", message));
}

void check_fails(const char* file, int line, Code code, std::string_view phrase,
                 FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.code() == code && std::string_view(error.what()).find(phrase) != std::string::npos) {
      return;
    }
    report_failure(file, line,
                   concat("wrong error ", static_cast<int>(error.code()), ": ", error.what()));
  }
  report_failure(file, line, "nothing was thrown");
}

void check_near(const char* file, int line, const char* what, double actual, double expected,
                double tolerance) {
  if (actual == expected || std::abs(actual - expected) <= tolerance) return;
  report_failure(file, line, concat(what, " is ", actual, ", not ", expected, " +- ", tolerance));
}

}  // namespace hr::test

int main(int argc, char** argv) {
  const std::string_view wanted = argc > 1 ? argv[1] : "";
  if (wanted == "--list") {
    for (const auto& test : hr::test::tests()) std::puts(test.name);
    return 0;
  }
  int passed = 0;
  int failed = 0;
  for (const auto& [name, body] : hr::test::tests()) {
    const bool chosen = wanted.starts_with('=')
                            ? wanted.substr(1) == name
                            : std::string_view(name).find(wanted) != std::string_view::npos;
    if (!chosen) continue;
    std::printf("RUN %s\n", name);
    std::fflush(stdout);  // The last name is then that of a test that hangs or crashes.
    try {
      body();
      ++passed;
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", name, error.what());
      ++failed;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}
