apiVersion: v1
kind: Service
metadata:
  name: tracekit
spec:
  selector:
    app.kubernetes.io/name: tracekit
  ports:
    - {name: http, port: 4318, targetPort: http}
    - {name: grpc, port: 4317, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
# A StatefulSet, because acknowledged spans wait on the pod's volume even when the store is on S3.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tracekit
spec:
  serviceName: tracekit
  replicas: 1  # more than one needs TRACEKIT_STORE set to an s3:// URL
  selector:
    matchLabels:
      app.kubernetes.io/name: tracekit
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tracekit
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would add variables named TRACEKIT_…
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: tracekit
          args:
            - serve
            - --host=0.0.0.0
            - --allow-host=tracekit
            - --allow-host=tracekit.$(NAMESPACE)
            - --allow-host=tracekit.$(NAMESPACE).svc
            - --allow-host=tracekit.$(NAMESPACE).svc.cluster.local
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          envFrom:
            - secretRef: {name: tracekit-tokens}
          ports:
            - {name: http, containerPort: 4318}
            - {name: grpc, containerPort: 4317}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}  # room for two queries and the largest request, each at its own limit
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /project, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: tracekit-settings}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
