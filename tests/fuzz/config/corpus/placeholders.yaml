domain: app-${STAGE}
name: &name "${AGAIN} $${literal}${EMPTY}"
groups: !!int ${UNSET:-64}
housekeeping_cpus: [${UNSET:-0}, 1]
rails: [{interface: ${UNSET:-eth0}, subnet: '${UNSET:-}'}]
topics:
  md.${STAGE}.BRK%2EB: {type: *name, buffer: ${UNSET:-1}MiB}
