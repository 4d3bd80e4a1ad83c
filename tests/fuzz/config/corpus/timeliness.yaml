topics:
  quotes: {suspect_after: 5ms, give_up_after: 20ms, vanish_after: 1s, lifespan: 30ms}
  camera.*: {deadline: 100ms, max_age: 250us, suspect_after: never}
