# "short", or "official" for the timers of the official addon.
timers: short
image: shakedown.local/pulsar:4.0.7
version: 4.0.7
