# "short", or "official" for the timers of the official addon.
timers: short
image: shakedown.local/postgresql:15
