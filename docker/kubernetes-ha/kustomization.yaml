# kubectl apply -k docker/kubernetes-ha: the cluster beside this folder, with three frontends and three etcd
# members. See docs/operating-frontends.md.
resources: [../kubernetes, etcd.yaml, frontends.yaml]
patches:
  - path: frontend-patch.yaml
replicas:
  - {name: bulkhead-fe, count: 3}
