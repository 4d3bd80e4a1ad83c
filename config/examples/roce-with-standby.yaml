# yaml-language-server: $schema=../fanfare.schema.json
# RoCE v2 for the data, with UDP on a second network standing by.
domain: prod
group_base: 239.10.0.0  # The site's own range: this address and the next `groups`.
groups: 64
rails:
  - transport: verbs
    subnet: 10.1.0.0/24
    cpu: 2
    traffic_class: 104  # DSCP 26: the site's lossless class. The default of 0 is usually a lossy one.
    service_level: 3
  - transport: udp
    subnet: 10.2.0.0/24
redundancy: failover
