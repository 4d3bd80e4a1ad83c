topics:
  a.*: {channels: 2}
  b:
