# yaml-language-server: $schema=../fanfare.schema.json
# Two InfiniBand fabrics, each carrying every message, with a spinning thread for each HCA.
domain: prod
groups: 256  # Each takes one of the switches' multicast LIDs.
rails:
  - {transport: verbs, interface: ib0, cpu: 2, packet_size: 2048}
  - {transport: verbs, interface: ib1, cpu: 3, packet_size: 2048}
redundancy: mirror
idle: spin
housekeeping_cpus: [0]
metrics: {listen: "0.0.0.0:9464-9479"}

topics:
  md.eq.*: {channels: 8, slow_subscriber: skip}
  orders: {slow_subscriber: wait, evict_after: 5s, priority: high}
  debug.**: {delivery: best_effort}
