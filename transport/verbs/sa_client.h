// Requests to InfiniBand's subnet administrator (SA), as management datagrams. One thread at a time.
#pragma once

#include <infiniband/sa.h>
#include <infiniband/umad_sa_mcm.h>

#include <chrono>
#include <cstring>
#include <optional>

#include "transport/verbs/port.h"

namespace fanfare::verbs {

struct SaReply {
  static constexpr int kNoAnswer = -1;

  template <class Record>
  Record record() const {
    Record copy;
    std::memcpy(&copy, data.data(), sizeof copy);
    return copy;
  }

  uint32_t transaction = 0;
  int status = kNoAnswer;  // Otherwise a UMAD_SA_STATUS_* value.
  std::array<uint8_t, UMAD_LEN_SA_DATA> data{};
};

class SaClient {
 public:
  // Keeps the reference, and addresses each request to the port's subnet manager of the moment. Throws Error.
  explicit SaClient(const Port& port);
  SaClient(const SaClient&) = delete;
  SaClient& operator=(const SaClient&) = delete;
  ~SaClient();

  // Returns the transaction, which gets one reply within about a second, or nothing if the request cannot be sent.
  template <class Record>
  std::optional<uint32_t> request(uint8_t method, uint16_t attribute, uint64_t components, const Record& record) {
    static_assert(sizeof record <= UMAD_LEN_SA_DATA);
    return send(method, attribute, components, &record, sizeof record);
  }

  std::optional<SaReply> receive(std::chrono::milliseconds wait = {});

  // Waits for the answer, and discards other replies.
  std::optional<ibv_path_record> path_to(uint16_t lid, const Gid& gid);

  int descriptor() const;

 private:
  std::optional<uint32_t> send(uint8_t method, uint16_t attribute, uint64_t components, const void* record,
                               size_t size);

  const Port& port_;
  int umad_port_;
  int agent_ = -1;
  uint32_t last_transaction_ = 0;
};

}  // namespace fanfare::verbs
