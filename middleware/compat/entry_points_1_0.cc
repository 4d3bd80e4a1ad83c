// The symbols through which a program built against release 1.0 passes its settings structs. Each was a member
// function. The Itanium C++ ABI calls one exactly like a free function whose first parameter is `this`.
#include <fanfare/node.h>

#include <new>
#include <utility>

#include "middleware/compat/settings_1_0.h"

namespace fanfare::v1_0 {

FANFARE_API Config
load(const std::string& path) asm("_ZN7fanfare6Config4loadERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
Config load(const std::string& path) { return from_file(ConfigFile::load(path)); }

FANFARE_API Config parse(std::string_view yaml, const std::string& origin) asm(
    "_ZN7fanfare6Config5parseESt17basic_string_viewIcSt11char_traitsIcEERKNSt7__cxx1112basic_stringIcS3_SaIcEEE");
Config parse(std::string_view yaml, const std::string& origin) { return from_file(ConfigFile::parse(yaml, origin)); }

FANFARE_API void validate(const Config* self) asm("_ZNK7fanfare6Config8validateEv");
void validate(const Config* self) { to_current(*self).validate(); }

// A constructor has two symbols: one for a whole object, and one for the base of a derived class.
FANFARE_API void construct_node(Node* self, const Config& config, LogHandler on_log) asm(
    "_ZN7fanfare4NodeC1ERKNS_6ConfigESt8functionIFvNS_8LogLevelESt17basic_string_viewIcSt11char_traitsIcEEEE");
void construct_node(Node* self, const Config& config, LogHandler on_log) {
  new (self) Node{to_current(config), std::move(on_log)};
}

FANFARE_API void construct_base_node(Node* self, const Config& config, LogHandler on_log) asm(
    "_ZN7fanfare4NodeC2ERKNS_6ConfigESt8functionIFvNS_8LogLevelESt17basic_string_viewIcSt11char_traitsIcEEEE");
void construct_base_node(Node* self, const Config& config, LogHandler on_log) {
  construct_node(self, config, std::move(on_log));
}

FANFARE_API Subscriber subscriber(Node* self, std::string_view pattern, const SubscriberOptions& options) asm(
    "_ZN7fanfare4Node10subscriberESt17basic_string_viewIcSt11char_traitsIcEERKNS_17SubscriberOptionsE");
Subscriber subscriber(Node* self, std::string_view pattern, const SubscriberOptions& options) {
  return self->subscriber(pattern, to_current(options));
}

}  // namespace fanfare::v1_0
