// Any bytes either load or are refused with a ConfigError that gives a place and is safe to print. What loads can be
// printed, loaded again unchanged, and mapped to channels.
#include <fanfare/config.h>

#include <cstdlib>
#include <optional>

#include "config/config_hash.h"
#include "config/pattern.h"
#include "config/text.h"
#include "middleware/topic/topic_map.h"

namespace fanfare {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

std::optional<Config> load(std::string_view yaml) {
  try {
    return Config::parse(yaml, "fuzz.yaml");
  } catch (const ConfigError& error) {
    const std::string_view message = error.what();
    require(message.starts_with("fuzz.yaml:") && is_printable(message));
    return std::nullopt;
  }
}

void check(const Config& config) {
  const std::string printed = effective_yaml(config);
  require(effective_yaml(Config::parse(printed)) == printed);

  const TopicMap topics{config};
  for (const TopicConfig& entry : config.topics) {
    if (has_wildcard(entry.pattern)) {
      require(topics.is_open_ended(entry.pattern) || !topics.channels_of(entry.pattern).empty());
    } else {
      const Channel channel = topics.channel_of(entry.pattern);
      require(channel.settings->pattern == entry.pattern && channel.group.index <= config.groups);
    }
  }
}

}  // namespace
}  // namespace fanfare

// The variables that the corpus and the dictionary name.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  setenv("STAGE", "prod", 1);
  setenv("EMPTY", "", 1);
  setenv("AGAIN", "${STAGE}\", $${", 1);
  unsetenv("UNSET");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (const auto config = fanfare::load({reinterpret_cast<const char*>(data), size})) fanfare::check(*config);
  return 0;
}
