apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bulkhead-fe}
spec:
  serviceName: bulkhead-fe
  podManagementPolicy: Parallel # one that is far behind needs another to copy from
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: bulkhead-fe}
      containers:
        - name: bulkhead
          args:
            - fe
            - --dir=fe
            - --host=0.0.0.0
            - --advertise-host=$(POD).bulkhead-fe.$(NAMESPACE).svc.cluster.local
            - --token-file=/etc/bulkhead/secret/token
            - --etcd=http://bulkhead-etcd-0.bulkhead-etcd:2379,http://bulkhead-etcd-1.bulkhead-etcd:2379,http://bulkhead-etcd-2.bulkhead-etcd:2379
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
