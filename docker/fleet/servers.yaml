apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: loftline
spec:
  serviceName: loftline-pods
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: loftline }
  template:
    metadata:
      labels: { app: loftline }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120  # to learn what was accepted, and checkpoint
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: loftline
          image: loftline
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: LOFTLINE_SHARD
              value: $(POD):8750
          envFrom:
            - configMapRef: { name: loftline-shards }
            - secretRef: { name: loftline-tokens }
          ports:
            - { name: http, containerPort: 8750 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }  # models get three quarters of it. A CPU limit would stall replies
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /var/lib/loftline }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: models }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 16Gi }  # three files a model while it is checkpointed, and the log
---
apiVersion: v1
kind: Service
metadata:
  name: loftline-pods
spec:
  clusterIP: None
  selector: { app: loftline }
  ports:
    - { name: http, port: 8750 }
