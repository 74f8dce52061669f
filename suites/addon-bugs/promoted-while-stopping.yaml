description: >
  A replica that outlives its primary in a stop is promoted. If the old primary then starts first,
  both have a timeline with the same id, and the other member never catches up.
engine: postgresql
steps:
  - switchover
  - repeat: 3
    steps: [stop, start]
