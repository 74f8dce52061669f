# "short", or "official" for the timers of the official addon.
timers: short
image: shakedown.local/kafka:3.9.0
version: 3.9.0
