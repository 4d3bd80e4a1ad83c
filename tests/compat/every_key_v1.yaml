domain: compat
name: gateway
groups: 64
group_base: 239.10.0.0
qkey: 0x11223344
redundancy: failover
threading: dedicated
idle: spin
housekeeping_cpus: [0, 1]
memory_limit: 2GiB
shared_memory: false
shared_memory_directory: /dev/shm/compat
shared_memory_group: trading
metrics: {listen: "127.0.0.1:9464"}
rails:
  - transport: verbs
    join: direct
    device: mlx5_0
    port: 2
    pkey: 0x8001
    service_level: 3
    gid_index: 1
    receive_queue: 512
    cpu: 2
    packet_size: 2048
    traffic_class: 106
    hop_limit: 4
  - {transport: udp, subnet: 10.2.0.0/24, udp_port: 17400, socket_buffer: 1MiB, send_offload: false, receive_offload: false}
  - {transport: xdp, interface: eth1, xdp_mode: generic, queues: [0, 1]}
topics:
  md.eq.*: {channels: 8, slow_subscriber: skip, timestamps: true, type: Quote}
  orders: {group: 5, slow_subscriber: wait, evict_after: 2s, repair_budget: 64MiB/s, priority: high}
  camera.*: {buffer: 32MiB, slow_subscriber: skip, lifespan: 30ms, priority: low, rate_limit: 400MiB/s}
  debug.**: {delivery: best_effort}
