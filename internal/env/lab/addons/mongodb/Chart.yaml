apiVersion: v2
name: mongodb
description: The smallest addon that runs a MongoDB replica set properly under KubeBlocks, for Shakedown's lab.
