#include "base/cgroup.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/sizes.hpp"

namespace hr {
namespace {

using Read = FunctionRef<std::string(const std::string&)>;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  }
  return parts;
}

// The number that `text` starts with, or 0.
int64_t leading_number(std::string_view text, int base = 10) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

bool has_cpu(std::string_view controllers) {
  return std::ranges::count(split(controllers, ','), "cpu") > 0;
}

// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
std::string unescape(std::string_view field) {
  std::string path(field);
  for (size_t at = path.find('\\'); at != std::string::npos; at = path.find('\\', at + 1)) {
    path.replace(at, 4, 1, static_cast<char>(leading_number(path.substr(at + 1, 3), 8)));
  }
  return path;
}

// Where a group's files are: in the folder `mount + below`. `below` is "" or starts with a slash.
struct Place {
  std::string mount;
  std::string below;
};

// A mount shows one subtree of its hierarchy, which in a container is often just the container's
// own group. So the group's path counts from the mount's root.
std::vector<Place> find_places(std::string_view mountinfo, bool v2, const std::string& group) {
  std::vector<Place> places;
  for (const std::string_view line : split(mountinfo, '\n')) {
    // "id parent device root mount options [tags...] - type source controllers"
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (v2 ? type != "cgroup2" : type != "cgroup" || !has_cpu(fields.back())) continue;
    const std::string root = fields[3] == "/" ? "" : unescape(fields[3]);
    if ((group + "/").starts_with(root + "/")) {
      places.push_back({unescape(fields[4]), group.substr(root.size())});
    }
  }
  // A sandbox may list no mounts, or list them by paths from outside its namespace.
  if (places.empty()) places.push_back({v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", group});
  return places;
}

int cores_in_quota(std::string_view quota_text, std::string_view period_text) {
  const int64_t quota = leading_number(quota_text);
  const int64_t period = leading_number(period_text);
  if (quota <= 0 || period <= 0) return kNoQuota;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), kNoQuota));
}

int cores_of_group(Read read, bool v2, const std::string& folder) {
  if (!v2) {
    return cores_in_quota(read(folder + "/cpu.cfs_quota_us"), read(folder + "/cpu.cfs_period_us"));
  }
  const std::string limit = read(folder + "/cpu.max");  // "quota period"
  return cores_in_quota(limit, limit.substr(limit.find(' ') + 1));
}

// The path of this process's group, which is "" for the root.
std::string own_group(std::string_view membership, bool v2) {
  for (const std::string_view line : split(membership, '\n')) {
    // "hierarchy:controllers:path", where the path may hold colons too.
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3 || !(v2 ? fields[0] == "0" : has_cpu(fields[1]))) continue;
    const std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
    return path.starts_with('/') && path != "/" ? std::string(path) : "";
  }
  return "";
}

}  // namespace

int cgroup_cores(Read read) {
  const std::string membership = read("/proc/self/cgroup");
  const std::string mountinfo = read("/proc/self/mountinfo");
  int cores = kNoQuota;
  // A hybrid system mounts both versions, and either may have the CPU controller.
  for (const bool v2 : {false, true}) {
    for (auto& [mount, below] : find_places(mountinfo, v2, own_group(membership, v2))) {
      for (;; below.resize(below.rfind('/'))) {
        cores = std::min(cores, cores_of_group(read, v2, mount + below));
        if (below.empty()) break;
      }
    }
  }
  return cores;
}

}  // namespace hr
