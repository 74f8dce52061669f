apiVersion: v2
name: etcd
description: The smallest addon that runs etcd properly under KubeBlocks, for Shakedown's lab.
version: 1.0.0
appVersion: 3.6.17
