#pragma once

#include <gtest/gtest.h>

#include "config/effective.h"
#include "tests/integration/transport/fabric.h"
#include "tests/support/verbs_double/fabric.h"
#include "transport/verbs/open.h"

namespace fanfare::test {

// Keeps the lock files of `join: direct` out of /dev/shm.
inline Config with_private_locks(Config config = {}) {
  config.shared_memory_directory = testing::TempDir();
  return config;
}

// Three alike hosts on the double. A misuse of the verbs or a leak fails the test when this ends.
class DoubleFabric final : public Fabric {
 public:
  DoubleFabric() = default;  // With no hosts yet.
  DoubleFabric(const fake::HcaOptions& options, JoinMethod join) : join_(join) {
    for (int host = 0; host < kHosts; ++host) hcas_.push_back(subnet_.add_hca(options));
  }
  DoubleFabric(const DoubleFabric&) = delete;
  DoubleFabric& operator=(const DoubleFabric&) = delete;

  ~DoubleFabric() override {
    EXPECT_EQ(subnet_.violations(), std::vector<std::string>{});
    EXPECT_EQ(subnet_.counts().open_objects, 0U);
    EXPECT_TRUE(join_ == JoinMethod::kRdmaCm || subnet_.counts().rdma_cm_calls == 0);
  }

  std::unique_ptr<Transport> open(int host, const Config& config) override {
    return open_verbs_transport(with_private_locks(config), hca(host).rail(join_));
  }
  uint32_t packet_size() const override { return effective_packet_size(hcas_[0].rail()); }
  void set_link(int host, bool up) override { hca(host).set_link(up); }
  void set_present(int host, bool present) override { hca(host).set_present(present); }

  fake::Fabric& subnet() { return subnet_; }
  const fake::Hca& hca(int host) const { return hcas_.at(host); }

 private:
  fake::Fabric subnet_;
  std::vector<fake::Hca> hcas_;
  JoinMethod join_ = JoinMethod::kRdmaCm;
};

}  // namespace fanfare::test
