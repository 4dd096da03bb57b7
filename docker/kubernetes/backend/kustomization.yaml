resources: [backend.yaml]
