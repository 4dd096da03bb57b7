# Names each frontend for the other nodes. Clients use the service `bulkhead`, which has those that are ready.
apiVersion: v1
kind: Service
metadata: {name: bulkhead-fe}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: bulkhead-fe}
  ports:
    - {name: rpc, port: 9020}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: bulkhead-fe}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: bulkhead-fe}
