# yaml-language-server: $schema=../fanfare.schema.json
# Hosts on a network without multicast, such as a cloud's. Every host has this file, and finds itself by the subnet.
domain: cloud
rails:
  - transport: udp
    subnet: 10.0.0.0/16
    peers: [10.0.1.10, 10.0.2.10, host-c]  # Open UDP ports 17381-17396 between them.
    packet_size: 1432                      # The smallest MTU on the way, here 1460, less 28.
metrics: {listen: "0.0.0.0:9464-9479"}     # Each process on a host takes the first free port.
