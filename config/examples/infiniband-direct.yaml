# yaml-language-server: $schema=../fanfare.schema.json
# InfiniBand without IPoIB, in a partition and with a Q_Key of its own. The process must be able to open the umad device.
domain: lab
qkey: 0x0000fa4e
rails:
  - {transport: verbs, join: direct, device: mlx5_0, port: 1, pkey: 0x8002}
