# "short", or "official" for the timers of the official addon.
timers: short
image: shakedown.local/mysql:8.4.2
version: 8.4.2
