// Real nodes in one process, on loopback, in a domain of their own.
#pragma once

#include <fanfare/fanfare.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

#include "tests/integration/api/listener.h"

namespace fanfare::test {

class Bus : public testing::Test {
 protected:
  virtual bool shares_memory() const { return true; }

  Config config(const std::string& yaml) const {
    Config parsed = Config::parse("domain: " + domain_ + "\n" + yaml);
    parsed.shared_memory = shares_memory();
    return parsed;
  }

 private:
  std::string domain_ = "test-" + std::to_string(std::random_device{}());
};

// Runs each test twice, because both paths make the same promise.
class EitherPath : public Bus, public testing::WithParamInterface<bool> {
 protected:
  bool shares_memory() const override { return GetParam(); }
};

inline auto default_path_first() { return testing::Values(true, false); }

inline std::string path_name(const testing::TestParamInfo<bool>& path) { return path.param ? "SharedMemory" : "Udp"; }

}  // namespace fanfare::test
