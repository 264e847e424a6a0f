// CPU quotas, from the kernel's files as hosts and containers lay them out.

#include "base/cgroup.hpp"

#include <map>
#include <string>

#include "check.hpp"

namespace hr {
namespace {

class System {
 public:
  explicit System(const std::string& membership) { files_["/proc/self/cgroup"] = membership; }

  System& mount(const char* root, const char* folder, const char* type, const char* controllers) {
    files_["/proc/self/mountinfo"] += concat("30 25 0:26 ", root, " ", folder, " rw shared:9 - ",
                                             type, " cgroup ", controllers, "\n");
    return *this;
  }

  System& v1_quota(const std::string& folder, int microseconds) {
    files_[folder + "/cpu.cfs_quota_us"] = concat(microseconds, "\n");
    files_[folder + "/cpu.cfs_period_us"] = "100000\n";
    return *this;
  }

  System& v2_quota(const std::string& folder, const char* microseconds) {
    files_[folder + "/cpu.max"] = concat(microseconds, " 100000\n");
    return *this;
  }

  int cores() {
    return cgroup_cores([&](const std::string& path) { return files_[path]; });
  }

 private:
  std::map<std::string, std::string> files_;
};

TEST(cgroup_v1_takes_the_tightest_quota_of_a_group_and_its_ancestors) {
  System host("5:cpuset:/other\n4:cpu,cpuacct:/slurm/job:7/step\n1:name=systemd:/other\n");
  host.mount("/", "/cg/cpuset", "cgroup", "rw,cpuset").v1_quota("/cg/cpuset", 100000);
  host.mount("/", "/cg/cpu,cpuacct", "cgroup", "rw,cpu,cpuacct");
  host.v1_quota("/cg/cpu,cpuacct", -1).v1_quota("/cg/cpu,cpuacct/other", 100000);
  CHECK_EQUAL(host.cores(), kNoQuota);
  CHECK_EQUAL(host.v1_quota("/cg/cpu,cpuacct/slurm/job:7/step", 800000).cores(), 8);
  CHECK_EQUAL(host.v1_quota("/cg/cpu,cpuacct/slurm/job:7", 900000).cores(), 8);
  CHECK_EQUAL(host.v1_quota("/cg/cpu,cpuacct/slurm", 250000).cores(), 3);
}

TEST(cgroup_v2_takes_the_tightest_quota_of_a_group_and_its_ancestors) {
  System host("0::/a/b\n");
  host.mount("/", "/cg", "cgroup2", "rw");
  CHECK_EQUAL(host.v2_quota("/cg/a/b", "max").cores(), kNoQuota);
  CHECK_EQUAL(host.v2_quota("/cg/a/b", "400000").cores(), 4);
  CHECK_EQUAL(host.v2_quota("/cg/a", "50000").cores(), 1);
}

TEST(cgroup_paths_count_from_the_root_of_the_mount) {
  System container("4:cpu:/docker/abc\n");
  container.mount("/docker/abc", "/cg", "cgroup", "rw,cpu").v1_quota("/cg", 400000);
  container.v1_quota("/cg/docker", 100000);  // Of the containers within this one.
  container.mount("/docker/ab", "/sibling", "cgroup", "rw,cpu").v1_quota("/sibling", 100000);
  CHECK_EQUAL(container.cores(), 4);

  System nested("4:cpu:/my\\x2dpod/task\n");
  nested.mount("/my\\134x2dpod", "/c\\040g", "cgroup", "rw,cpu");
  CHECK_EQUAL(nested.v1_quota("/c g/task", 200000).cores(), 2);

  System in_namespace("0::/\n");
  CHECK_EQUAL(in_namespace.mount("/", "/cg", "cgroup2", "rw").v2_quota("/cg", "300000").cores(), 3);
}

TEST(cgroup_hybrids_are_read_in_both_versions) {
  System host("4:cpu:/old\n0::/new\n");
  host.mount("/", "/cg/unified", "cgroup2", "rw").mount("/", "/cg/cpu", "cgroup", "rw,cpu");
  CHECK_EQUAL(host.v1_quota("/cg/cpu/old", 600000).cores(), 6);
  CHECK_EQUAL(host.v2_quota("/cg/unified/new", "500000").cores(), 5);
}

TEST(cgroup_mounts_that_are_not_listed_are_in_their_usual_places) {
  CHECK_EQUAL(System("").cores(), kNoQuota);
  CHECK_EQUAL(System("").v1_quota("/sys/fs/cgroup/cpu", 200000).cores(), 2);
  CHECK_EQUAL(System("4:cpu:/a\n").v1_quota("/sys/fs/cgroup/cpu/a", 200000).cores(), 2);
  CHECK_EQUAL(System("0::/a\n").v2_quota("/sys/fs/cgroup/a", "200000").cores(), 2);
}

}  // namespace
}  // namespace hr
