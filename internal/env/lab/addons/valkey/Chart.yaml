apiVersion: v2
name: valkey
description: Valkey under sentinels, with the scripts of the Redis addon, for Shakedown's lab.
