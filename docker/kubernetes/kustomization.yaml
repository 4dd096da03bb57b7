# kubectl apply -k docker/kubernetes, once the secret exists. See docs/installing.md.
resources: [frontend.yaml, online, offline]
images:
  - {name: bulkhead, newName: bulkhead, newTag: 0.3.2}
patches:
  - {path: pod.yaml, target: {kind: StatefulSet}}
