// Profiles as text. Whatever a layer is called, its name stays plain text in each.
#pragma once

#include <string>
#include <string_view>

#include "runtime/profiler/profile.hpp"

namespace hr {

// `format` is "table", "json", "csv", "html" or "notebook".
std::string render(const Profile& profile, std::string_view format);

// The format that a file's extension stands for.
std::string_view format_of(std::string_view path);

std::string as_table(const Profile& profile);
std::string as_json(const Profile& profile);
std::string as_csv(const Profile& profile);
std::string as_html(const Profile& profile);
std::string as_notebook(const Profile& profile);

}  // namespace hr
