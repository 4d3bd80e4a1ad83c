# yaml-language-server: $schema=../fanfare.schema.json
# A vehicle's sensors and the process that fuses them: tools/examples/sensor_fusion.cc. As it stands nothing leaves the
# host. To span hosts, add a line such as `rails: [{transport: verbs, interface: ib0}]`.
domain: sensor-fusion
topics:
  # A frame matters only until the next one, so it is not repaired for longer than that. A sensor that sends
  # nothing for its deadline is reported as dead.
  camera.*: {buffer: 32MiB, slow_subscriber: skip, priority: low, lifespan: 30ms, rate_limit: 400MiB/s, deadline: 200ms}
  lidar.*: {buffer: 16MiB, slow_subscriber: skip, lifespan: 100ms, deadline: 500ms}
  # Every sample counts, and overtakes queued frames.
  imu: {buffer: 1MiB, priority: high, timestamps: true, deadline: 50ms}
  calibration: {buffer: 64KiB}
