# A channel on a bus. The reply has the bus's address and a key that opens only this channel.

apiVersion: nc.maas.bus/v1
kind: channel
spec:
  classifier:
    name: signups
    namespace: ${NAMESPACE}
  # Delete what every subscription is done with, and anything after a week.
  expireMessages: true
  forceMessageExpirationTime: 604800
  # A message that is not completed comes again after a minute, and is dead after five deliveries.
  defaultReadTimeout: 60
  defaultMaxReads: 5
