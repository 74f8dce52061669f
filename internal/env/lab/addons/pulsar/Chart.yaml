apiVersion: v2
name: pulsar
description: The smallest addon that runs Pulsar properly under KubeBlocks, for Shakedown's lab.
