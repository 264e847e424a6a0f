// Collects what a file uses and Headrace lacks, so that one message can list all of it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "formats/onnx/unique_names.hpp"

namespace hr::onnx {

class MissingFeatures {
 public:
  bool empty() const { return features_.empty(); }

  void note(const std::string& feature, std::string_view place) {
    ++features_.try_emplace(feature, Sightings{plain_name(place)}).first->second.count;
  }

  [[noreturn]] void refuse() const {
    std::string list;
    size_t listed = 0;
    for (const auto& [feature, sightings] : features_) {
      if (++listed > kMostListed) continue;
      list += concat("\n  ", feature, ", in ", quote(sightings.first));
      if (sightings.count > 1) list += concat(" and ", sightings.count - 1, " more");
    }
    if (listed > kMostListed) list += concat("\n  and ", listed - kMostListed, " other things");
    fail(Code::format, "it uses what Headrace does not support:", list);
  }

 private:
  static constexpr size_t kMostListed = 200;

  struct Sightings {
    std::string first;
    int count = 0;
  };

  std::map<std::string, Sightings> features_;
};

}  // namespace hr::onnx
