// prometheus-cpp writes the text, but its Exposer does not serve it: that makes the whole process ignore SIGPIPE, and
// takes two seconds to stop.
#include "middleware/metrics/server.h"

#include <fanfare/error.h>
#include <poll.h>
#include <prometheus/text_serializer.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <sstream>
#include <thread>

#include "middleware/metrics/families.h"
#include "middleware/metrics/listener.h"
#include "transport/close_on_fork.h"

namespace fanfare {
namespace {

constexpr size_t kMaxClients = 16;  // One more displaces the oldest, so idle connections cannot block a scrape.
constexpr size_t kMaxRequestBytes = 16 << 10;
constexpr std::chrono::milliseconds kAcceptBackOff{100};

struct Response {
  std::string status;
  std::string body;

  std::string head() const {
    return "HTTP/1.1 " + status + "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: " +
           std::to_string(body.size()) + "\r\nConnection: close\r\n\r\n";
  }
};

struct Client {
  Descriptor socket;
  std::string request;
  std::string response;
  size_t sent = 0;
};

}  // namespace

struct MetricsServer::State {
  void serve();
  bool serve_ready();
  void accept();
  bool advance(Client& client) const;
  std::string answer(std::string_view request) const;
  Response look_up(std::string_view method, std::string_view path) const;

  Listener listener;
  std::function<NodeReport()> report;
  Descriptor stop{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::vector<Client> clients;
  std::thread thread;
};

void MetricsServer::State::serve() {
  ::pthread_setname_np(::pthread_self(), "fanfare-metrics");
  for (eventfd_t stops = 0; ::eventfd_read(stop.get(), &stops) != 0;) {
    if (serve_ready()) continue;
    clients.clear();
    std::this_thread::sleep_for(kAcceptBackOff);
  }
}

// Waits, and serves whoever is ready. Returns false if the process is short of memory or descriptors.
bool MetricsServer::State::serve_ready() try {
  std::vector<pollfd> watched{{.fd = stop.get(), .events = POLLIN}, {.fd = listener.socket.get(), .events = POLLIN}};
  for (const Client& client : clients) {
    watched.push_back(
        {.fd = client.socket.get(), .events = static_cast<short>(client.response.empty() ? POLLIN : POLLOUT)});
  }
  if (::poll(watched.data(), watched.size(), -1) < 0) return errno == EINTR;
  for (size_t i = 0; i < clients.size(); ++i) {
    if (watched[i + 2].revents != 0 && !advance(clients[i])) clients[i].socket = {};
  }
  std::erase_if(clients, [](const Client& client) { return !client.socket; });
  if (watched[1].revents != 0) accept();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void MetricsServer::State::accept() {
  Descriptor socket{::accept4(listener.socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!socket) {
    // Out of descriptors, the listener stays readable.
    if (errno != EAGAIN) std::this_thread::sleep_for(kAcceptBackOff);
    return;
  }
  close_on_fork(socket.get());
  if (clients.size() == kMaxClients) clients.erase(clients.begin());
  clients.push_back({.socket = std::move(socket)});
}

// Returns false once the connection is done with.
bool MetricsServer::State::advance(Client& client) const {
  if (client.response.empty()) {
    std::array<char, 4096> buffer{};
    const ssize_t size = ::recv(client.socket.get(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    client.request.append(buffer.data(), size);
    if (client.request.find("\r\n\r\n") == std::string::npos) return client.request.size() < kMaxRequestBytes;
    client.response = answer(client.request);
  }
  const std::string_view rest = std::string_view{client.response}.substr(client.sent);
  const ssize_t size = ::send(client.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (size < 0) return errno == EAGAIN;
  client.sent += size;
  return client.sent < client.response.size();
}

std::string MetricsServer::State::answer(std::string_view request) const {
  const std::string_view method = request.substr(0, request.find(' '));
  const std::string_view target = request.substr(std::min(method.size() + 1, request.size()));
  const Response response = look_up(method, target.substr(0, target.find_first_of(" ?")));
  return method == "HEAD" ? response.head() : response.head() + response.body;
}

Response MetricsServer::State::look_up(std::string_view method, std::string_view path) const {
  if ((method != "GET" && method != "HEAD") || path != "/metrics") {
    return {"404 Not Found", "Fanfare serves only GET and HEAD /metrics.\n"};
  }
  try {
    std::ostringstream text;
    text.exceptions(std::ios::badbit);  // A stream that ran out of memory would otherwise just end early.
    prometheus::TextSerializer{}.Serialize(text, metric_families(report()));
    return {"200 OK", std::move(text).str()};
  } catch (const std::exception& error) {
    return {"500 Internal Server Error", error.what()};
  }
}

MetricsServer::MetricsServer(const std::string& listen, std::function<NodeReport()> report)
    : state_(new State{.listener = listen_on(listen), .report = std::move(report)}) {
  if (!state_->stop) throw Error{"metrics.listen: out of file descriptors; raise `ulimit -n`"};
  close_on_fork(state_->listener.socket.get());
  state_->thread = std::thread{[state = state_.get()] { state->serve(); }};
}

MetricsServer::~MetricsServer() {
  ::eventfd_write(state_->stop.get(), 1);
  state_->thread.join();
  ::shutdown(state_->listener.socket.get(), SHUT_RDWR);  // Frees the port, even if a child holds the socket.
}

std::string MetricsServer::address() const { return state_->listener.address; }

}  // namespace fanfare
