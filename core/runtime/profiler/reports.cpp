#include "runtime/profiler/reports.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/error.hpp"

namespace hr {
namespace {

struct Format {
  std::string_view name;
  std::string_view extension;
  std::string (*render)(const Profile&);
};

constexpr std::array kFormats = {Format{"table", ".txt", as_table},
                                 Format{"json", ".json", as_json}, Format{"csv", ".csv", as_csv},
                                 Format{"html", ".html", as_html},
                                 Format{"notebook", "", as_notebook}};

// The last is a part of a page, which no file's name asks for.
constexpr auto kFileFormats = std::span(kFormats).first<kFormats.size() - 1>();

}  // namespace

std::string render(const Profile& profile, std::string_view format) {
  const auto* found = std::ranges::find(kFormats, format, &Format::name);
  if (found == kFormats.end()) {
    fail(Code::value, "there is no format ", quote(format), "; there are: ", list_names(kFormats));
  }
  return found->render(profile);
}

std::string_view format_of(std::string_view path) {
  std::string lower(path);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  for (const Format& format : kFileFormats) {
    if (lower.ends_with(format.extension)) return format.name;
  }
  fail(Code::value, "name a format, or end ", quote(path),
       " in one of: ", join(kFileFormats, [](const Format& format) { return format.extension; }));
}

}  // namespace hr
