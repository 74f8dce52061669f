# "short", or "official" for the timers of the official addon.
timers: short
image: shakedown.local/mongodb:8.0.23
version: 8.0.23
