#pragma once

#include <gmock/gmock.h>

#include "config/effective.h"
#include "tests/integration/transport/testbed.h"
#include "tests/support/mlx5_stand_in/fabric.h"
#include "transport/verbs/open.h"

namespace fanfare::test {

enum class Path { kPlain, kDirect };

inline std::string name_of(Path path) { return path == Path::kDirect ? "Direct" : "Plain"; }
inline std::string path_name(const testing::TestParamInfo<Path>& info) { return name_of(info.param); }

// Three alike hosts on the real provider. A request that a card rejects, or a leak, fails the test when this ends.
class StandInFabric final : public Fabric {
 public:
  explicit StandInFabric(Path path, const stand_in::AdapterOptions& options = {}) : path_(path) {
    for (int host = 0; host < kHosts; ++host) adapters_.push_back(cards_.add_adapter(options));
  }
  StandInFabric(const StandInFabric&) = delete;
  StandInFabric& operator=(const StandInFabric&) = delete;

  ~StandInFabric() override {
    EXPECT_EQ(cards_.violations(), std::vector<std::string>{});
    EXPECT_EQ(cards_.open_objects(), 0U);
  }

  std::unique_ptr<Transport> open(int host, const Config& config) override {
    return open_verbs_transport(config, rail_on(adapter(host)));
  }
  uint32_t packet_size() const override { return effective_packet_size(adapters_[0].rail()); }
  void set_link(int host, bool up) override { adapter(host).set_link(up); }
  void set_present(int host, bool present) override { adapter(host).set_present(present); }

  stand_in::Fabric& cards() { return cards_; }
  const stand_in::Adapter& adapter(int host) const { return adapters_.at(host); }

  RailConfig rail_on(const stand_in::Adapter& card) const {
    RailConfig rail = card.rail();
    rail.mlx5_direct = path_ == Path::kDirect;
    return rail;
  }

 private:
  Path path_;
  stand_in::Fabric cards_;
  std::vector<stand_in::Adapter> adapters_;
};

class StandInTestbed : public Testbed, public testing::WithParamInterface<Path> {
 protected:
  std::unique_ptr<Fabric> make_fabric() override { return std::make_unique<StandInFabric>(GetParam()); }

  StandInFabric& hosts() { return static_cast<StandInFabric&>(fabric()); }
  stand_in::Fabric& cards() { return hosts().cards(); }
  const stand_in::Adapter& adapter(int host) { return hosts().adapter(host); }
};

}  // namespace fanfare::test
