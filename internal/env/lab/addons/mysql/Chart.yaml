apiVersion: v2
name: mysql
description: The smallest addon that runs MySQL properly under KubeBlocks, for Shakedown's lab.
