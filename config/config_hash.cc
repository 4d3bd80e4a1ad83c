#include "config/config_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "config/effective.h"
#include "config/keys.h"

namespace fanfare {
namespace {

std::string yaml_text(std::string_view text) {
  std::string yaml = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') yaml += '\\';
    yaml += letter;
  }
  return yaml + '"';
}

std::string yaml_value(const Key& key) {
  if (key.shape == Key::Shape::kWord) return key.values.front();
  if (key.shape == Key::Shape::kText) return yaml_text(key.values.front());
  std::string list;
  for (const std::string& item : key.values) list.append(list.empty() ? "[" : ", ").append(item);
  return list + ']';
}

// `margin` starts the first line, and as many spaces start the others.
void append_keys(std::string& yaml, std::string margin, const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    if (!key.applies || key.values.empty()) continue;
    yaml.append(margin).append(key.name).append(": ").append(yaml_value(key)).append("\n");
    margin.assign(margin.size(), ' ');
  }
}

}  // namespace

std::string effective_yaml(const Config& config) {
  Config copy = config;
  std::string yaml;
  append_keys(yaml, "", keys_of(copy));

  yaml += "rails:\n";
  for (RailConfig& rail : effective_rails(config)) {
    rail.packet_size = effective_packet_size(rail);
    append_keys(yaml, "  - ", keys_of(rail));
  }

  if (!config.metrics.listen.empty()) yaml += "metrics:\n";
  append_keys(yaml, "  ", keys_of(copy.metrics));

  yaml += "topics:\n";
  for (TopicConfig& topic : effective_topics(config)) {
    topic.buffer = effective_buffer(topic);
    yaml.append("  ").append(yaml_text(topic.pattern)).append(":\n");
    append_keys(yaml, "    ", keys_of(topic));
  }
  return yaml;
}

uint64_t config_hash(const Config& config) {
  Config nameless = config;
  nameless.name.clear();
  const std::string yaml = effective_yaml(nameless);
  return XXH64(yaml.data(), yaml.size(), 0);
}

}  // namespace fanfare
