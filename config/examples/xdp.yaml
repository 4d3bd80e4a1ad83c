# yaml-language-server: $schema=../fanfare.schema.json
# Kernel bypass on an ordinary Ethernet card, driven from the application's own loop.
domain: prod
rails:
  - {transport: xdp, interface: eth1}
threading: caller
idle: spin
housekeeping_cpus: [0]
