# "short", or "official" for the timers of the official addon.
timers: short
image: shakedown.local/valkey:9.1.0
version: 9.1.0
older: {version: 9.0.3, image: "shakedown.local/valkey:9.0.3"}
