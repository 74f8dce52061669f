apiVersion: v2
name: redis
description: The smallest addon that runs Redis, Sentinel, twemproxy and Redis Cluster properly under KubeBlocks, for Shakedown's lab.
version: 1.0.0
appVersion: 7.0.15
