# yaml-language-server: $schema=../fanfare.schema.json
# Hosts on one Ethernet network, with no special hardware. The subnet picks each host's own interface.
domain: office
rails:
  - {transport: udp, subnet: 10.1.0.0/24}
metrics: {listen: "0.0.0.0:9464-9479"}  # Each process on a host takes the first free port.
