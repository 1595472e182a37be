apiVersion: apps/v1
kind: Deployment
metadata:
  name: loftline-proxy
spec:
  replicas: 2
  selector:
    matchLabels: { app: loftline-proxy }
  template:
    metadata:
      labels: { app: loftline-proxy }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: nginx
          image: nginx:stable-alpine
          command: [nginx, -e, stderr, -c, /etc/loftline/nginx.conf, -g, "daemon off;"]
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: 500m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: configuration, mountPath: /etc/loftline }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: configuration, configMap: { name: loftline-nginx } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: loftline
spec:
  selector: { app: loftline-proxy }
  ports:
    - { name: http, port: 8750, targetPort: http }
