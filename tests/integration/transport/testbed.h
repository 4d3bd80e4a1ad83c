// A fixture that drives both sides of a few transports from the test's thread, and keeps what each receives.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "tests/integration/transport/fabric.h"
#include "transport/transport.h"

namespace fanfare::test {

Bytes bytes_of(const std::string& text);

// `size` bytes that depend on `seed`. None is zero, so padding can be told from them.
std::string pattern(size_t size, size_t seed);

testing::AssertionResult says(const std::string& text, std::initializer_list<std::string> phrases);

bool readable(int descriptor, Duration wait);

struct Station {
  int host = 0;
  std::unique_ptr<Transport> transport;
  std::vector<std::string> received;  // Without their padding.
  PeerAddress last_sender;
  std::vector<LinkEvent> events;
  Instant maintenance_due{};

  Transport* operator->() const { return transport.get(); }
  bool has(const std::string& datagram) const;
  size_t count(LinkEvent::Kind kind) const;
  bool was_told(const std::string& words) const;
};

class Testbed : public testing::Test {
 protected:
  virtual std::unique_ptr<Fabric> make_fabric() = 0;

  void SetUp() override;
  void TearDown() override;

  static Group group(uint32_t index);

  Fabric& fabric() { return *fabric_; }
  Station& open(int host);
  Station& adopt(int host, std::unique_ptr<Transport> transport);
  void close(const Station& station);

  // Calls `maintain` if the contract says that it is time to.
  void maintain(Station& station);
  void collect(Station& station);

  // Each of these drives every station until it has what it waits for. After 20 s it throws, which fails the test.
  void await(const std::string& what, const std::function<bool()>& done);
  void join(Station& station, uint32_t group_index, Membership membership);
  void send(Station& from, std::span<const Outgoing> burst);
  void send(Station& from, uint32_t group_index, const std::string& datagram);
  void send(Station& from, const PeerAddress& to, const std::string& datagram);
  void await_datagram(const Station& station, const std::string& datagram);

  // A new path may lose its first datagrams, so these send until one arrives, and then forget all that was received.
  // `connect` returns where `to` can reply.
  PeerAddress connect(Station& from, Station& to, uint32_t group_index);
  void connect(Station& from, Station& to, const PeerAddress& address);

 private:
  void probe(Station& to, const std::function<void(const std::string&)>& send_probe);

  std::unique_ptr<Fabric> fabric_;
  std::list<Station> stations_;
  size_t probes_ = 0;
};

}  // namespace fanfare::test
