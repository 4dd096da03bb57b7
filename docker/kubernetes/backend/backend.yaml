# One resource group. The folders beside this one give it a name, a tag and a size.
apiVersion: v1
kind: Service
metadata: {name: bulkhead}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a backend is sent work as soon as it registers
  selector: {app: bulkhead-be}
  ports:
    - {name: data, port: 9050}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bulkhead}
spec:
  serviceName: bulkhead
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: bulkhead-be}
  template:
    metadata:
      labels: {app: bulkhead-be}
    spec:
      affinity: # replicas on one machine fail together, and groups on one compete
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchExpressions: [{key: app, operator: In, values: [bulkhead-be]}]
      containers:
        - name: bulkhead
          image: bulkhead
          args:
            - be
            - --dir=be
            - --fe=bulkhead:9020
            - --token-file=/etc/bulkhead/secret/token
            - --host=$(POD).bulkhead-$(GROUP).$(NAMESPACE).svc.cluster.local # stays with the volume
            - --tag=$(GROUP)
            - --threads=$(CORES)
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: GROUP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['resource-group']"}}}
            - {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          ports:
            - {name: http, containerPort: 8040}
          resources:
            limits: {cpu: 2, memory: 8Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
