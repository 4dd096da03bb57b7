apiVersion: v1
kind: Service
metadata: {name: bulkhead-etcd}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # none is ready until they have found each other
  selector: {app: bulkhead-etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bulkhead-etcd}
spec:
  serviceName: bulkhead-etcd
  replicas: 3 # as in --initial-cluster
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: bulkhead-etcd}
  template:
    metadata:
      labels: {app: bulkhead-etcd}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: bulkhead-etcd}
      containers:
        - name: etcd
          image: quay.io/coreos/etcd:v3.5.21
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/var/lib/etcd/member-data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://$(POD).bulkhead-etcd:2379
            - --initial-advertise-peer-urls=http://$(POD).bulkhead-etcd:2380
            - --initial-cluster=bulkhead-etcd-0=http://bulkhead-etcd-0.bulkhead-etcd:2380,bulkhead-etcd-1=http://bulkhead-etcd-1.bulkhead-etcd:2380,bulkhead-etcd-2=http://bulkhead-etcd-2.bulkhead-etcd:2380
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - {name: metrics, containerPort: 2381}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /livez, port: metrics}, timeoutSeconds: 5, failureThreshold: 12}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 8Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: bulkhead-etcd}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: bulkhead-etcd}
---
# It asks for no password, so only frontends may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: bulkhead-etcd}
spec:
  podSelector:
    matchLabels: {app: bulkhead-etcd}
  ingress:
    - from: [{podSelector: {matchLabels: {app: bulkhead-fe}}}]
      ports: [{port: 2379}]
    - from: [{podSelector: {matchLabels: {app: bulkhead-etcd}}}]
      ports: [{port: 2379}, {port: 2380}]
