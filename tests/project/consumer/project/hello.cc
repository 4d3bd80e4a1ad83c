#include <fanfare/fanfare.h>

#include <chrono>
#include <iostream>

// Takes its configuration as YAML text.
int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  try {
    fanfare::Node node{fanfare::Config::parse(argc > 1 ? argv[1] : "")};
    auto subscriber = node.subscriber("greetings");
    auto publisher = node.publisher("greetings");
    if (publisher.publish("hello from C++") != fanfare::Status::kOk) return 1;
    while (subscriber.poll([](const fanfare::Message& message) { std::cout << message.text() << '\n'; }) == 0) {
      if (!subscriber.wait(20s)) return 1;
    }
  } catch (const fanfare::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
