apiVersion: v2
name: kafka
description: The smallest addon that runs Kafka properly under KubeBlocks, for Shakedown's lab.
