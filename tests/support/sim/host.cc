#include "tests/support/sim/host.h"

#include <fcntl.h>

#include <utility>

namespace fanfare::sim {
namespace {

// Far fewer than a kernel's socket takes, so that a paused reader fills it.
constexpr size_t kMessagesInFlight = 16;

}  // namespace

// One direction of a connection.
struct Host::Member::Pipe {
  Member& writer;
  Member& reader;
  std::deque<LocalMessageWithFds> datagrams;
  bool writer_gone = false;
  bool reader_gone = false;
};

class Host::Member::Socket final : public LocalSocket {
 public:
  Socket(std::shared_ptr<Pipe> in, std::shared_ptr<Pipe> out) : in_(std::move(in)), out_(std::move(out)) {
    out_->writer.outgoing_.push_back(out_);
  }

  ~Socket() override {
    in_->reader_gone = out_->writer_gone = true;
    out_->reader.signal();
  }

  bool send(const LocalMessageWithFds& datagram) override {
    if (out_->writer_gone || out_->reader_gone) return true;
    if (out_->datagrams.size() == kMessagesInFlight) return false;
    LocalMessageWithFds& copy = out_->datagrams.emplace_back(LocalMessageWithFds{datagram.message, {}});
    for (const Descriptor& file : datagram.files) copy.files.emplace_back(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
    out_->reader.signal();
    return true;
  }

  std::optional<LocalMessageWithFds> receive() override {
    closed_ = in_->datagrams.empty() && in_->writer_gone;
    if (in_->datagrams.empty()) return std::nullopt;
    if (in_->datagrams.size() == kMessagesInFlight) in_->writer.signal();
    LocalMessageWithFds datagram = std::move(in_->datagrams.front());
    in_->datagrams.pop_front();
    in_->reader.on_message(datagram.message);
    return datagram;
  }

  bool is_closed() const override { return closed_; }

 private:
  std::shared_ptr<Pipe> in_;
  std::shared_ptr<Pipe> out_;
  bool closed_ = false;
};

class Host::Member::Listener final : public Rendezvous {
 public:
  Listener(Host& host, Member& member) : host_(host), member_(member) {}
  ~Listener() override { member_.sever(); }

  int descriptor() const override { return -1; }
  bool take_activity() override { return std::exchange(member_.active_, false); }

  std::unique_ptr<LocalSocket> accept() override {
    for (; member_.strangers_ > 0; --member_.strangers_) add_refusal(0, "it runs as another user");
    if (member_.backlog_.empty()) return nullptr;
    std::unique_ptr<LocalSocket> socket = std::move(member_.backlog_.front());
    member_.backlog_.pop_front();
    return socket;
  }

  std::unique_ptr<LocalSocket> connect(uint64_t node) override {
    if (has_exited(node) || !member_.listening_) return nullptr;
    Member& peer = *host_.members_.at(node);
    if (peer.user != member_.user) {
      add_refusal(node, "it runs as user " + std::to_string(peer.user));
      ++peer.strangers_;
      peer.signal();
      return nullptr;
    }
    const auto out = std::make_shared<Pipe>(Pipe{.writer = member_, .reader = peer});
    const auto in = std::make_shared<Pipe>(Pipe{.writer = peer, .reader = member_});
    peer.backlog_.push_back(std::make_unique<Socket>(out, in));
    peer.signal();
    return std::make_unique<Socket>(in, out);
  }

  std::vector<uint64_t> listed() const override {
    std::vector<uint64_t> nodes;
    for (const auto& [node, peer] : host_.members_) {
      if (peer->listening_ && peer->domain_ == member_.domain_) nodes.push_back(node);
    }
    return nodes;
  }

  bool has_directory() const override { return false; }
  uint64_t scope() const override { return host_.id_; }

  bool has_exited(uint64_t node) override {
    const auto peer = host_.members_.find(node);
    return peer == host_.members_.end() || !peer->second->listening_ || peer->second->domain_ != member_.domain_;
  }

 private:
  Host& host_;
  Member& member_;
};

void Host::Member::signal() {
  active_ = true;
  if (listening_) on_activity();
}

void Host::Member::sever() {
  listening_ = false;
  backlog_.clear();
  for (const std::weak_ptr<Pipe>& weak : std::exchange(outgoing_, {})) {
    const std::shared_ptr<Pipe> pipe = weak.lock();
    if (!pipe) continue;
    pipe->writer_gone = true;
    pipe->reader.signal();
  }
}

std::unique_ptr<Rendezvous> Host::listen(Member& member, uint32_t domain, uint64_t node) {
  member.domain_ = domain;
  member.listening_ = true;
  members_[node] = &member;
  return std::make_unique<Member::Listener>(*this, member);
}

}  // namespace fanfare::sim
