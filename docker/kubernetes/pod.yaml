# What the frontend and the backends have in common.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bulkhead
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /health, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          volumeMounts:
            - {name: data, mountPath: /var/lib/bulkhead}
            - {name: token, mountPath: /etc/bulkhead/secret, readOnly: true}
      volumes:
        - name: token
          secret: {secretName: bulkhead, defaultMode: 0440, items: [{key: token, path: token}]}
