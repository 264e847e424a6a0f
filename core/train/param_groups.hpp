#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hr {

// The fields are those of hr_param_group.
struct ParamGroup {
  std::vector<std::string> patterns;
  std::optional<double> weight_decay;
  double lr_scale = 1;
};

// Refuses bad numbers, and a pattern that matches none of `parameters`.
void validate(const ParamGroup& group, std::span<const std::string> parameters);

std::string to_string(const ParamGroup& group);

// The first that has a pattern for the parameter, or null.
const ParamGroup* group_of(std::span<const ParamGroup> groups, std::string_view parameter);

}  // namespace hr
