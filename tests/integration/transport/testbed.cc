#include "tests/integration/transport/testbed.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace fanfare::test {

using namespace std::chrono_literals;

Bytes bytes_of(const std::string& text) { return std::as_bytes(std::span{text}); }

std::string pattern(size_t size, size_t seed) {
  std::string text = std::to_string(seed) + ":";
  while (text.size() < size) text += static_cast<char>(1 + (seed * 31 + text.size() * 7) % 255);
  return text.substr(0, size);
}

testing::AssertionResult says(const std::string& text, std::initializer_list<std::string> phrases) {
  for (const std::string& phrase : phrases) {
    if (text.find(phrase) == std::string::npos)
      return testing::AssertionFailure() << "no '" << phrase << "' in: " << text;
  }
  return testing::AssertionSuccess();
}

bool readable(int descriptor, Duration wait) {
  pollfd watch{descriptor, POLLIN, 0};
  return poll(&watch, 1, static_cast<int>(wait / 1ms)) == 1;
}

bool Station::has(const std::string& datagram) const {
  return std::find(received.begin(), received.end(), datagram) != received.end();
}

size_t Station::count(LinkEvent::Kind kind) const {
  return std::count_if(events.begin(), events.end(), [&](const LinkEvent& event) { return event.kind == kind; });
}

bool Station::was_told(const std::string& words) const {
  return std::any_of(events.begin(), events.end(), [&](const LinkEvent& event) { return !!says(event.text, {words}); });
}

void Testbed::SetUp() {
  try {
    fabric_ = make_fabric();
  } catch (const Unavailable& reason) {
    GTEST_SKIP() << reason.what();
  }
}

void Testbed::TearDown() {
  while (!stations_.empty()) close(stations_.back());
  fabric_.reset();
}

Group Testbed::group(uint32_t index) {
  constexpr uint32_t kFirstAddress = 0xefc3'f000;  // 239.195.240.0
  return {index, kFirstAddress + index, 0x7e57'7e57};
}

Station& Testbed::open(int host) {
  fabric_->enter(host);
  return adopt(host, fabric_->open(host, Config{}));
}

Station& Testbed::adopt(int host, std::unique_ptr<Transport> transport) {
  stations_.push_back({host, std::move(transport)});
  return stations_.back();
}

void Testbed::close(const Station& station) {
  fabric_->enter(station.host);
  stations_.remove_if([&](const Station& other) { return &other == &station; });
}

void Testbed::maintain(Station& station) {
  const Instant now = Clock::now();
  if (now < station.maintenance_due && !readable(station->control_descriptor(), 0ms)) return;
  fabric_->enter(station.host);
  station.maintenance_due = station->maintain(now, station.events);
}

void Testbed::collect(Station& station) {
  for (auto burst = station->receive(); !burst.empty(); burst = station->receive()) {
    for (const Incoming& datagram : burst) {
      std::string text{reinterpret_cast<const char*>(datagram.bytes.data()), datagram.bytes.size()};
      text.erase(text.find_last_not_of('\0') + 1);
      station.received.push_back(std::move(text));
      station.last_sender = datagram.from;
    }
  }
}

void Testbed::await(const std::string& what, const std::function<bool()>& done) {
  const Instant deadline = Clock::now() + 20s;
  while (!done()) {
    if (Clock::now() > deadline) {
      std::string text = "gave up waiting for " + what;
      for (const Station& station : stations_) {
        for (const LinkEvent& event : station.events) text += "\n  " + station->name() + ": " + event.text;
      }
      throw std::runtime_error(text);
    }
    std::this_thread::sleep_for(100us);
    for (Station& station : stations_) {
      maintain(station);
      collect(station);
    }
  }
}

void Testbed::join(Station& station, uint32_t group_index, Membership membership) {
  fabric_->enter(station.host);
  station->set_membership(group(group_index), membership);
  station.maintenance_due = {};
  await("a membership of group " + std::to_string(group_index), [&] {
    return station->joined(group(group_index)) && station->can_send(group_index) == (membership != Membership::kNone);
  });
}

void Testbed::send(Station& from, std::span<const Outgoing> burst) {
  await("room to send", [&] {
    burst = burst.subspan(from->send(burst.first(std::min(burst.size(), Transport::kMaxSendBurst))));
    return burst.empty();
  });
}

void Testbed::send(Station& from, uint32_t group_index, const std::string& datagram) {
  const Outgoing outgoing{.group = group_index, .header = bytes_of(datagram)};
  send(from, {&outgoing, 1});
}

void Testbed::send(Station& from, const PeerAddress& to, const std::string& datagram) {
  const Outgoing outgoing{.peer = &to, .header = bytes_of(datagram)};
  send(from, {&outgoing, 1});
}

void Testbed::await_datagram(const Station& station, const std::string& datagram) {
  await("'" + datagram.substr(0, 20) + "' on host " + std::to_string(station.host),
        [&] { return station.has(datagram); });
}

PeerAddress Testbed::connect(Station& from, Station& to, uint32_t group_index) {
  probe(to, [&](const std::string& text) {
    if (from->can_send(group_index)) send(from, group_index, text);
  });
  return to.last_sender;
}

void Testbed::connect(Station& from, Station& to, const PeerAddress& address) {
  from->expect(address);
  probe(to, [&](const std::string& text) { send(from, address, text); });
}

// Only the latest probe counts, so that none is still on its way afterwards.
void Testbed::probe(Station& to, const std::function<void(const std::string&)>& send_probe) {
  std::string latest = "no probe";
  Instant next{};
  Duration patience = 5ms;
  await("a path to host " + std::to_string(to.host), [&] {
    if (to.has(latest)) return true;
    if (Clock::now() < next) return false;
    latest = "probe " + std::to_string(++probes_);
    send_probe(latest);
    next = Clock::now() + patience;
    patience = std::min<Duration>(patience * 3 / 2, 500ms);
    return false;
  });
  for (Station& station : stations_) {
    collect(station);
    station.received.clear();
  }
}

}  // namespace fanfare::test
