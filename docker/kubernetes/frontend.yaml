apiVersion: v1
kind: Service
metadata: {name: bulkhead}
spec:
  selector: {app: bulkhead-fe}
  ports:
    - {name: mysql, port: 9030}
    - {name: http, port: 8030}
    - {name: rpc, port: 9020}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bulkhead-fe}
spec:
  serviceName: bulkhead
  replicas: 1 # a second would be another cluster; ../kubernetes-ha has several
  selector:
    matchLabels: {app: bulkhead-fe}
  template:
    metadata:
      labels: {app: bulkhead-fe}
    spec:
      containers:
        - name: bulkhead
          image: bulkhead
          args: [fe, --dir=fe, --host=0.0.0.0, --token-file=/etc/bulkhead/secret/token]
          env:
            - name: BULKHEAD_ROOT_PASSWORD
              valueFrom: {secretKeyRef: {name: bulkhead, key: root-password}}
          ports:
            - {name: http, containerPort: 8030}
          readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 2}
          resources:
            requests: {cpu: 1, memory: 5Gi}
            limits: {memory: 5Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
