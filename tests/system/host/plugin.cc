// A plugin with a node, whose log handler lives in the plugin.
#include <optional>

#include "tests/system/host/program.h"

namespace fanfare::test {
namespace {

void use_c(const char* config, bool tidy) {
  const auto on_log = [](void*, bool, fanfare_text line) { say({line.data, line.size}); };
  fanfare_node* node = nullptr;
  fanfare_publisher* publisher = nullptr;
  REQUIRE(fanfare_node_open_file(config, on_log, nullptr, &node, nullptr) == FANFARE_OK);
  REQUIRE(fanfare_publisher_open(node, "t", &publisher, nullptr) == FANFARE_OK);
  if (!tidy) return;
  fanfare_publisher_destroy(publisher);
  fanfare_node_destroy(node);
}

struct Bus {
  explicit Bus(
      const char* config, LogHandler on_log = [](LogLevel, std::string_view line) { say(line); })
      : node(Config::load(config), std::move(on_log)), publisher(node.publisher("t")) {
    REQUIRE(publisher.publish("hello") == Status::kOk);
  }
  ~Bus() { say("destroying the node"); }

  Node node;
  Publisher publisher;
};

// Makes and destroys a node while the loader unloads the plugin.
struct Farewell {
  ~Farewell() { use_c(config.c_str(), true); }

  std::string config;
};

Bus* leaked = nullptr;
std::optional<Bus> singleton;
std::optional<Farewell> farewell;

}  // namespace

extern "C" [[gnu::visibility("default")]] void use(const char* config, const char* manner) {
  const std::string_view how = manner;
  if (how == "tidy" || how == "leak-c") use_c(config, how == "tidy");
  if (how == "leak") leaked = new Bus{config};
  if (how == "leak-quietly") leaked = new Bus{config, {}};
  if (how == "singleton") singleton.emplace(config);
  if (how == "farewell") farewell.emplace().config = config;
}

}  // namespace fanfare::test
