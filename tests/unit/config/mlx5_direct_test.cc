#include <fanfare/config.h>
#include <gmock/gmock.h>

#include "config/config_hash.h"

namespace fanfare {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

TEST(Mlx5DirectKey, IsOffAndUnprintedByDefault) {
  const Config config = Config::parse("rails: [{transport: verbs}]");
  EXPECT_FALSE(config.rails.at(0).mlx5_direct);
  EXPECT_THAT(effective_yaml(config), Not(HasSubstr("mlx5_direct")));
}

TEST(Mlx5DirectKey, SurvivesPrinting) {
  const Config config = Config::parse("rails: [{transport: verbs, mlx5_direct: true}]");
  EXPECT_TRUE(Config::parse(effective_yaml(config)).rails.at(0).mlx5_direct);
}

TEST(Mlx5DirectKey, IsOnlyForVerbs) {
  EXPECT_THAT([] { Config::parse("rails: [{mlx5_direct: true}]"); },
              ThrowsMessage<ConfigError>(HasSubstr("has no effect with transport: udp")));
}

}  // namespace
}  // namespace fanfare
