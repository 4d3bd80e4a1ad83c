# yaml-language-server: $schema=../fanfare.schema.json
# Kernel bypass on an ordinary Ethernet card, driven from the application's own loop.
domain: prod
rails:
  # A card of its own, since attaching may reset it. On a card that the host shares, leave xdp_mode out.
  - {transport: xdp, interface: eth1, xdp_mode: zero_copy}
threading: caller
idle: spin
housekeeping_cpus: [0]
