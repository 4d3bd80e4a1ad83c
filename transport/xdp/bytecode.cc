#include "transport/xdp/bytecode.h"

#include <cstddef>

#include "transport/xdp/frame.h"

namespace fanfare::xdp {
namespace {

// Calls take R1 to R5, spoil them, and answer in R0.
enum Register : uint8_t { kR0, kR1, kR2, kR3, kQueue = 6, kPacket, kLength, kStack = 10 };

// An operand is the immediate value unless BPF_X is given. Every jump leads to the one exit that passes the packet on.
class Assembler {
 public:
  void set(Register to, int value) { emit(BPF_ALU64 | BPF_MOV, to, kR0, 0, value); }
  void copy(Register to, Register from) { emit(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0); }
  void to_host_order(Register value) { emit(BPF_ALU | BPF_END | BPF_TO_BE, value, kR0, 0, 16); }
  void load(int size, Register to, Register base, int offset) { emit(BPF_LDX | BPF_MEM | size, to, base, offset, 0); }
  void store(int size, int offset, Register from) { emit(BPF_STX | BPF_MEM | size, kStack, from, offset, 0); }
  void call(bpf_func_id function) { emit(BPF_JMP | BPF_CALL, kR0, kR0, 0, function); }
  void exit() { emit(BPF_JMP | BPF_EXIT, kR0, kR0, 0, 0); }

  void point(Register to, Register base, int offset) {
    copy(to, base);
    emit(BPF_ALU64 | BPF_ADD, to, kR0, 0, offset);
  }

  void set_map(Register to, int map) {
    emit(BPF_LD | BPF_DW, to, Register{BPF_PSEUDO_MAP_FD}, 0, map);
    emit(0, kR0, kR0, 0, 0);
  }

  void pass_if(Register left, int test, int right) { jump(BPF_JMP | test, left, kR0, right); }
  void pass_if_greater(Register left, Register right) { jump(BPF_JMP | BPF_JGT | BPF_X, left, right, 0); }

  // Leaves R0 pointing at the value.
  void look_up_or_pass(int map, int key_offset) {
    set_map(kR1, map);
    point(kR2, kStack, key_offset);
    call(BPF_FUNC_map_lookup_elem);
    pass_if(kR0, BPF_JEQ, 0);
  }

  std::vector<bpf_insn> finish() {
    for (const size_t from : jumps_) code_[from].off = static_cast<int16_t>(code_.size() - from - 1);
    set(kR0, XDP_PASS);
    exit();
    return code_;
  }

 private:
  void jump(int operation, Register left, Register right, int value) {
    jumps_.push_back(code_.size());
    emit(operation, left, right, 0, value);
  }

  void emit(int operation, Register target, Register source, int offset, int value) {
    bpf_insn& instruction = code_.emplace_back();
    instruction.code = static_cast<uint8_t>(operation);
    instruction.dst_reg = target & 0xfU;
    instruction.src_reg = source & 0xfU;
    instruction.off = static_cast<int16_t>(offset);
    instruction.imm = value;
  }

  std::vector<bpf_insn> code_;
  std::vector<size_t> jumps_;
};

constexpr int kClaimOnStack = -8;
constexpr int kQueueOnStack = -12;
constexpr int kPlainIpv4 = 0x45;  // Version 4, with no options.

}  // namespace

std::vector<bpf_insn> assemble(const MapDescriptors& maps) {
  Assembler code;
  code.load(BPF_W, kQueue, kR1, offsetof(xdp_md, rx_queue_index));
  code.load(BPF_W, kPacket, kR1, offsetof(xdp_md, data));
  code.load(BPF_W, kR2, kR1, offsetof(xdp_md, data_end));
  code.point(kR3, kPacket, kDatagramOffset);
  code.pass_if_greater(kR3, kR2);

  code.load(BPF_H, kR2, kPacket, offsetof(ether_header, ether_type));
  code.pass_if(kR2, BPF_JNE, htons(ETHERTYPE_IP));
  code.load(BPF_B, kR2, kPacket, kIpOffset);
  code.pass_if(kR2, BPF_JNE, kPlainIpv4);
  code.load(BPF_B, kR2, kPacket, kIpOffset + offsetof(iphdr, protocol));
  code.pass_if(kR2, BPF_JNE, IPPROTO_UDP);
  code.load(BPF_H, kR2, kPacket, kIpOffset + offsetof(iphdr, frag_off));
  code.pass_if(kR2, BPF_JSET, htons(IP_MF | IP_OFFMASK));

  code.load(BPF_H, kLength, kPacket, kIpOffset + offsetof(iphdr, tot_len));
  code.to_host_order(kLength);
  code.load(BPF_W, kR2, kPacket, kIpOffset + offsetof(iphdr, daddr));
  code.store(BPF_W, kClaimOnStack + int{offsetof(Claim, address)}, kR2);
  code.load(BPF_H, kR2, kPacket, kUdpOffset + offsetof(udphdr, dest));
  code.store(BPF_H, kClaimOnStack + int{offsetof(Claim, port)}, kR2);

  code.store(BPF_W, kQueueOnStack, kQueue);
  code.look_up_or_pass(maps.owners, kQueueOnStack);
  code.load(BPF_H, kR2, kR0, 0);
  code.store(BPF_H, kClaimOnStack + int{offsetof(Claim, owner)}, kR2);
  code.look_up_or_pass(maps.claims, kClaimOnStack);
  code.load(BPF_W, kR2, kR0, 0);
  code.pass_if_greater(kLength, kR2);

  code.set_map(kR1, maps.sockets);
  code.copy(kR2, kQueue);
  code.set(kR3, XDP_PASS);  // If the queue has no socket.
  code.call(BPF_FUNC_redirect_map);
  code.exit();
  return code.finish();
}

}  // namespace fanfare::xdp
