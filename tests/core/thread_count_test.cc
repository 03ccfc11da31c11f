// The default number of threads, from environment variables and CPU quotas.

#include "core/threads/thread_count.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace poolkit::testing {
namespace {

// A stand-in for /proc and /sys.
class CpuQuota : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }

  std::optional<int> quota() const { return cpu_quota(root_); }

 private:
  std::filesystem::path root_ =
      std::filesystem::path(::testing::TempDir()) / ("cgroups_" + std::to_string(getpid()));
};

TEST_F(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(quota(), std::nullopt);
  write("proc/self/cgroup", "2:cpu:/\n0::/");
  write("sys/fs/cgroup/cpu.max", "max 100000");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(CpuQuota, IsRoundedUp) {
  write("proc/self/cgroup", "0::/");
  write("sys/fs/cgroup/cpu.max", "250000 100000");
  EXPECT_EQ(quota(), 3);
  write("sys/fs/cgroup/cpu.max", "1000 100000");
  EXPECT_EQ(quota(), 1);
}

TEST_F(CpuQuota, IsTheLeastOfAllAncestors) {
  write("proc/self/cgroup", "0::/pods/a:b/worker");
  write("sys/fs/cgroup/pods/cpu.max", "800000 100000");
  write("sys/fs/cgroup/pods/a:b/cpu.max", "200000 50000");
  write("sys/fs/cgroup/pods/a:b/worker/cpu.max", "max 100000");
  write("sys/fs/cgroup/pods/other/cpu.max", "100000 100000");
  EXPECT_EQ(quota(), 4);
}

// Docker names the host's group, but mounts only the container's.
TEST_F(CpuQuota, IsReadFromVersionOne) {
  write("proc/self/cgroup", "5:cpuset:/small\n4:cpu,cpuacct:/docker/0123\n1:name=systemd:/");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("sys/fs/cgroup/cpu/small/cpu.cfs_quota_us", "100000");
  write("sys/fs/cgroup/cpu/small/cpu.cfs_period_us", "100000");
  EXPECT_EQ(quota(), 2);
}

TEST(DefaultThreadCount, FollowsItsOwnVariableAndThenOpenMps) {
  const auto count_with = [](const char* own, const char* open_mp) {
    setenv("POOLKIT_NUM_THREADS", own, 1);
    setenv("OMP_NUM_THREADS", open_mp, 1);
    const int count = default_thread_count();
    unsetenv("POOLKIT_NUM_THREADS");
    unsetenv("OMP_NUM_THREADS");
    return count;
  };
  const int processors = count_with("", "");
  EXPECT_GE(processors, 1);
  EXPECT_EQ(count_with("701", "703"), 701);
  EXPECT_EQ(count_with("", "703"), 703);
  EXPECT_EQ(count_with("0", " 703 , 2"), 703);
  EXPECT_EQ(count_with("701\r", ""), 701);
  for (const char* text : {"0", "-701", "many", "701.5", "99999999999"}) {
    EXPECT_EQ(count_with(text, text), processors) << text;
  }
}

}  // namespace
}  // namespace poolkit::testing
